#pragma once

#include "compiler/dialect/array/array.h"
#include "device/device_program.h"

namespace npuvae::array {

/// Encodes a program that has passed --array-verify-limits. Fails, with a diagnostic, if its
/// instructions outgrow the driver's heap.
llvm::FailureOr<device::DeviceProgram> emit(ProgramOp program);

} // namespace npuvae::array
