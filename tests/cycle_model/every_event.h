// The cycle model without its shortcuts: every step of every script is interpreted, and every use
// of a lock is an event in order of time. The real one is held to it.
#pragma once

#include "runtime/sim/cycle_model.h"

namespace npuvae::test {

/// All runs together. It takes every host buffer to be as large as one can be.
sim::Activity followEveryEvent(const device::DeviceProgram &program,
                               const sim::TimingOptions &options = {});

/// Counts must be equal, and times may differ by rounding alone.
void expectSameFigures(const sim::Activity &modelled, const sim::Activity &followed);

} // namespace npuvae::test
