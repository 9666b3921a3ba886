// What a program asks of the hardware, so that the self-test can be held to asking all that
// decoders do.
#pragma once

#include "device/device_program.h"

#include <set>
#include <string>

namespace npuvae::sim {

/// Each is a phrase, such as "shim MM2S: a task that repeats" or "gates: kernel clip".
using Features = std::set<std::string>;

/// Reads the streams and moves no data, so it is quick at any size. A step counts if a script that
/// is started holds it.
Features featuresOf(const device::DeviceProgram &program);

} // namespace npuvae::sim
