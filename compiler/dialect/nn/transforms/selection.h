#pragma once

#include "compiler/dialect/nn/nn.h"

namespace npuvae::nn {

/// Whether the weights of a selection between so many channels are few enough to hold.
bool canSelect(int64_t inputs, int64_t outputs);

/// A 1x1 convolution, or for tokens a linear, whose channel i is channel `sources[i]` of its input,
/// or zero where that is negative. An image gains `pads` of zeros: top, left, bottom, right.
mlir::Operation *createSelection(mlir::OpBuilder &builder, mlir::Location location,
                                 mlir::Value input, llvm::ArrayRef<int64_t> sources,
                                 std::array<int64_t, 4> pads = {});

} // namespace npuvae::nn
