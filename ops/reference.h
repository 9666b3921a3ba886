// Plain fp32 versions of the ops, on dense tensors with the channels last. Nothing is rounded.
#pragma once

#include "ops/op_list.h"
#include "support/thread_pool.h"

namespace npuvae::reference {

struct FloatTensor {
  Shape shape;
  std::vector<float> values;

  static FloatTensor zeros(Shape shape);

  int64_t channels() const { return shape.back(); }
};

/// Weights are [out, height, width, in / groups]; input channels past `in` are ignored. The bias
/// is [out].
FloatTensor conv(const FloatTensor &image, const FloatTensor &weights, const FloatTensor &bias,
                 ThreadPool &pool, const ops::Conv &params = {});

/// [batch, ..., depth or more] times [depth, columns] or [batch, depth, columns].
FloatTensor matMul(const FloatTensor &left, const FloatTensor &right, ThreadPool &pool);

/// Swaps the last two axes.
FloatTensor transpose(const FloatTensor &input);

struct Moments {
  double mean;
  double variance;
};

/// The moments of each group of channels, as [batch][group].
std::vector<Moments> groupMoments(const FloatTensor &input, int64_t groups);

/// Gamma and beta are [channels].
FloatTensor groupNorm(FloatTensor input, const FloatTensor &gamma, const FloatTensor &beta,
                      int64_t groups, float epsilon);

FloatTensor pixelNorm(FloatTensor input, const ops::PixelNorm &norm);

/// Over the channels.
FloatTensor softmax(FloatTensor input);

/// Nearest neighbour, by 2.
FloatTensor upsample(const FloatTensor &image);

/// Keeps the first `height` rows and `width` columns of the result.
FloatTensor depthToSpace(const FloatTensor &image, ops::DepthToSpace block, int64_t height,
                         int64_t width);

FloatTensor gatherPixels(const FloatTensor &image, const ops::GatherPixels &gather);

FloatTensor exponential(FloatTensor input);

FloatTensor binary(ops::Binary op, FloatTensor left, const FloatTensor &right);

/// input * scale + shift, both [channels].
FloatTensor affine(FloatTensor input, const FloatTensor &scale, const FloatTensor &shift);

FloatTensor pointwise(const ops::Pointwise &op, FloatTensor input);

} // namespace npuvae::reference
