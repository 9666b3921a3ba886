// The kernel calls that carry out a sweep's pointwise and binary steps.
#pragma once

#include "compiler/dialect/tile/tile.h"
#include "device/core_abi.h"
#include "ops/pointwise.h"

#include <vector>

namespace npuvae::tile {

struct KernelCall {
  core::Opcode kernel;
  /// Those after the piece.
  std::vector<int64_t> operands;
};

std::vector<KernelCall> kernelCallsOf(const ops::Pointwise &function);

/// It takes the piece, then the other grid's piece.
core::Opcode kernelOf(ops::Binary function);

/// The kernel for SiLU scales and shifts on its way.
bool isDoneByNextStep(AffineOp affine);

} // namespace npuvae::tile
