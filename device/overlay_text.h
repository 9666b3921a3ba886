// The overlay as AMD's toolchain takes it.
#pragma once

#include <string>

namespace npuvae::overlay {

/// The overlay's identity as the name of the xclbin's kernel, so that the file itself carries it.
std::string kernelName();

/// The routes, and every core's program, locks and memory, in the dialect of mlir-aie 1.4.3.
std::string mlirAieText();

} // namespace npuvae::overlay
