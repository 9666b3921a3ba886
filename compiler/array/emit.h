#pragma once

#include "compiler/array/array.h"
#include "meta/device_program.h"

namespace npuvae::array {

/// Encodes a program that has passed --array-verify-limits. Fails, with a diagnostic, if its
/// instructions outgrow the driver's heap.
llvm::FailureOr<meta::DeviceProgram> emit(ProgramOp program);

} // namespace npuvae::array
