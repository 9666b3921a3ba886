// Pixel unshuffles, and means over a few pixels and channels. Both become grouped convolutions that
// stride from one block of pixels to the next.
#pragma once

#include "compiler/dialect/nn/transforms/placement.h"

#include <mlir/IR/PatternMatch.h>

namespace npuvae::nn {

/// The same tensor, stored so that one of its axes is the channels in their order. That is the axis
/// which holds the lowest of the stored channels. It may also hold a block of neighbouring pixels.
/// Gives the input if it is stored so already, or cannot be.
Placement storeAsSeen(mlir::OpBuilder &builder, mlir::Location location, const Placement &input);

/// The mean over the last few axes, if they hold only channels and a block of neighbouring pixels.
std::optional<Placement> averageLastAxes(mlir::OpBuilder &builder, mlir::Location location,
                                         const Placement &input, const Shape &result);

/// Takes an unshuffle or a mean over blocks into the convolution that reads it.
llvm::LogicalResult convolveBlocks(ConvOp conv, mlir::PatternRewriter &rewriter);

} // namespace npuvae::nn
