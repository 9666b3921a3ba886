// The overlay as AMD's toolchain takes it.
#pragma once

#include "device/core_abi.h"

#include <string>

namespace npuvae::overlay {

/// The identity and the set as the name of the xclbin's kernel, so that the file carries them.
std::string kernelName(core::KernelSet set);

/// The routes, and every core's program, locks and memory, in the dialect of mlir-aie 1.4.3. It is
/// the same for every set, and starts with comments that list their kernel names.
std::string mlirAieText();

} // namespace npuvae::overlay
