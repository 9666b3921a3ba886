#pragma once

#include "runtime/sim/firmware.h"

namespace npuvae::sim {

/// Says who waits for what, a line each, from the firmware to the party that nobody can free.
std::string describeDeadlock(ArrayState &array, const Firmware &firmware);

} // namespace npuvae::sim
