#pragma once

#include "compiler/dialect/array/array.h"
#include "compiler/support/array_limits.h"
#include "device/device_program.h"

namespace npuvae::array {

/// Encodes a program that has passed --array-verify-limits, with as many jobs in each run as the
/// limits allow. Fails, with a diagnostic, if some job is more than a run can take.
llvm::FailureOr<device::DeviceProgram> emit(ProgramOp program,
                                            const compiler::ArrayLimits &limits = {});

} // namespace npuvae::array
