// A wider search for tilings than compiling has time for: the cost model only shortlists them, and
// each is lowered to instruction streams and timed.
#pragma once

#include "compiler/driver/compile.h"

namespace npuvae::compiler {

/// The milliseconds of each of the program's layers.
using LayerTimer = std::function<std::vector<double>(const device::DeviceProgram &)>;

/// A record for each distinct convolution as it is fused in this list. Throws if the array cannot
/// take the list.
std::vector<meta::TuningRecord> tuneForArray(const ops::OpList &list, Fusion fusion,
                                             const LayerTimer &timeLayers,
                                             const Progress &progress = {});

} // namespace npuvae::compiler
