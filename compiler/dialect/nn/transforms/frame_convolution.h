#pragma once

#include "compiler/dialect/nn/transforms/frames.h"

namespace npuvae::nn {

/// Whether each group of the convolution's channels holds the same places of the same frames.
bool canSumOverFrames(ConvOp conv, const AxisSplit &channels);

/// Convolves images whose channels come from several frames, as a sum with one term for each frame.
/// A frame of zeros has no term, and one that comes again has its weights added up. The result's
/// channels may be frames too, if the convolution has one group.
Frames convolveFrames(mlir::OpBuilder &builder, ConvOp conv, const Frames &input,
                      const AxisSplit &outputs);

} // namespace npuvae::nn
