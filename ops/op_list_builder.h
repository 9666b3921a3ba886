// Made-up op lists, for the tests and for the self-test of `npuvae doctor`.
#pragma once

#include "ops/conv_geometry.h"
#include "support/bf16.h"

#include <map>
#include <random>

namespace npuvae::synthetic {

/// How an op stores its result.
struct Result {
  ops::DType dtype = ops::DType::Bf16;
  /// Zero channels that a BFP16 result lists after the computed ones.
  int64_t extraChannels = 0;
  /// The extents between batch and channels, if the result regroups its pixels.
  Shape pixels = {};
  bool isSplit = false;
};

inline const Result kToBfp16{ops::DType::Bfp16};
inline const Result kToSplitBf16{.isSplit = true};
inline const Result kToSplitBfp16{.dtype = ops::DType::Bfp16, .isSplit = true};

/// Normally distributed values for a tensor of this shape.
std::vector<Bf16> randomBf16(const Shape &shape, uint32_t seed, float mean = 0,
                             float deviation = 1);

/// Builds an op list with seeded random constants that keep values near unit size. A product of
/// a split input gets split weights.
class OpListBuilder {
public:
  OpListBuilder(Shape inputShape, uint32_t seed, bool splitsInput = false);

  ops::TensorId input() const { return list_.inputs.front(); }
  ops::TensorId addInput(Shape shape, bool isSplit = false);
  ops::TensorType typeOf(ops::TensorId tensor) const { return list_.tensors[tensor].type; }

  /// An op of one input and no constants that keeps the shape: Convert, Pointwise or Softmax.
  ops::TensorId unary(const ops::OpParams &params, ops::TensorId input, const Result &result = {});
  ops::TensorId convert(ops::TensorId input, int64_t extraChannels = 0);
  ops::TensorId conv(ops::TensorId input, int64_t channels, int64_t kernel,
                     const Result &result = {});
  ops::TensorId conv(ops::TensorId input, const ops::ConvGeometry &geometry,
                     const Result &result = {});
  /// `crop` is the number of rows, and of columns, that are cut off.
  ops::TensorId depthToSpace(ops::TensorId input, ops::DepthToSpace block,
                             std::array<int64_t, 2> crop = {}, const Result &result = {});
  ops::TensorId gatherPixels(ops::TensorId input, const ops::GatherPixels &gather,
                             const Result &result = {});
  ops::TensorId groupNorm(ops::TensorId input, int64_t groups, bool silu,
                          const Result &result = {});
  ops::TensorId affine(ops::TensorId input, const Result &result = {});
  ops::TensorId matMul(ops::TensorId input, int64_t channels, const Result &result = {},
                       float gain = 1);
  ops::TensorId actMatmul(ops::TensorId left, ops::TensorId right, const Result &result = {});
  ops::TensorId linearAttention(ops::LinearAttention params, std::vector<ops::TensorId> inputs,
                                const Result &result = {});
  ops::TensorId upsample(ops::TensorId input, const Result &result = {});
  ops::TensorId add(ops::TensorId left, ops::TensorId right, const Result &result = {});
  ops::TensorId mul(ops::TensorId left, ops::TensorId right, const Result &result = {});

  /// Multiplies a BFP16 tensor by the identity, which gives its exact values as BF16.
  ops::TensorId observe(ops::TensorId input);

  /// Two normalised 3x3 convolutions and a shortcut, as in the Stable Diffusion decoder.
  ops::TensorId residualBlock(ops::TensorId image, int64_t channels, int64_t groups);
  /// Self-attention with its norm and shortcut, op for op as AMD's decoder spells it.
  ops::TensorId attentionBlock(ops::TensorId image, int64_t groups);

  /// Validates the list.
  ops::OpList finish(ops::TensorId output) { return finishWith({output}); }
  ops::OpList finishWith(std::vector<ops::TensorId> outputs);

private:
  ops::TensorId append(const ops::OpParams &params, std::vector<ops::TensorId> inputs,
                       std::vector<ops::TensorId> constants, Shape computed, const Result &result);
  /// `values` are in the order of the constant's bytes.
  ops::TensorId constant(ops::TensorType type, const std::vector<float> &values);
  ops::TensorId randomConstant(ops::TensorType type, float mean, float deviation);
  Shape withChannels(ops::TensorId tensor, int64_t channels) const;

  ops::OpList list_;
  /// Each activation's channels without the extra ones.
  std::map<ops::TensorId, int64_t> computedChannels_;
  std::mt19937 random_;
};

} // namespace npuvae::synthetic
