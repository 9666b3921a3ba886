#pragma once

#include "compiler/dialect/array/array.h"
#include "device/core_abi.h"

#include <vector>

namespace npuvae::array {

/// The kernel set for each job in turn, with as few switches as there can be. Fails, with an error
/// on the job, if no set holds all of its kernels.
llvm::FailureOr<std::vector<core::KernelSet>> chooseKernelSets(ProgramOp program);

} // namespace npuvae::array
