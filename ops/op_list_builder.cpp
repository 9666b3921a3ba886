#include "ops/op_list_builder.h"

#include "ops/encode_constant.h"
#include "ops/op_rules.h"

#include <algorithm>
#include <cmath>

namespace npuvae::synthetic {

using ops::DType;
using ops::TensorId;

namespace {

std::vector<float> randomFloats(const Shape &shape, uint32_t seed, float mean, float deviation) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal(mean, deviation);
  std::vector<float> values(elementCount(shape));
  std::ranges::generate(values, [&] { return normal(random); });
  return values;
}

float inverseRoot(int64_t count) {
  return 1 / std::sqrt(static_cast<float>(count));
}

} // namespace

std::vector<Bf16> randomBf16(const Shape &shape, uint32_t seed, float mean, float deviation) {
  return toBf16Parts(randomFloats(shape, seed, mean, deviation));
}

OpListBuilder::OpListBuilder(Shape inputShape, uint32_t seed, bool splitsInput)
    : list_{}, random_(seed) {
  addInput(std::move(inputShape), splitsInput);
}

TensorId OpListBuilder::addInput(Shape shape, bool isSplit) {
  const std::string number = list_.inputs.empty() ? "" : std::to_string(list_.inputs.size());
  computedChannels_[list_.inputs.emplace_back(list_.tensors.size())] = shape.back();
  list_.tensors.push_back({"input" + number, {DType::Bf16, std::move(shape), isSplit}});
  return list_.inputs.back();
}

TensorId OpListBuilder::unary(const ops::OpParams &params, TensorId input, const Result &result) {
  return append(params, {input}, {}, typeOf(input).shape, result);
}

TensorId OpListBuilder::convert(TensorId input, int64_t extraChannels) {
  return unary(ops::Convert{}, input, {DType::Bfp16, extraChannels});
}

TensorId OpListBuilder::conv(TensorId input, int64_t channels, int64_t kernel,
                             const Result &result) {
  return conv(input,
              ops::ConvGeometry::of({}, {channels, kernel, kernel, computedChannels_.at(input)}),
              result);
}

TensorId OpListBuilder::conv(TensorId input, const ops::ConvGeometry &geometry,
                             const Result &result) {
  return append(geometry.params(), {input},
                {randomConstant({DType::Bfp16, geometry.weightShape(), typeOf(input).isSplit}, 0,
                                inverseRoot(geometry.taps() * geometry.groupDepth)),
                 randomConstant({DType::F32, {geometry.outputs()}}, 0, 0.5F)},
                geometry.resultShape(typeOf(input).shape), result);
}

TensorId OpListBuilder::gatherPixels(TensorId input, const ops::GatherPixels &gather,
                                     const Result &result) {
  const Shape shape = typeOf(input).shape;
  return append(gather, {input}, {},
                {shape[0], gather.rows.size(), gather.columns.size(), shape[3]}, result);
}

TensorId OpListBuilder::depthToSpace(TensorId input, ops::DepthToSpace block,
                                     std::array<int64_t, 2> crop, const Result &result) {
  const Shape shape = typeOf(input).shape;
  const auto [down, across] = block;
  return append(block, {input}, {},
                {shape[0], shape[1] * down - crop[0], shape[2] * across - crop[1],
                 shape[3] / (down * across)},
                result);
}

TensorId OpListBuilder::groupNorm(TensorId input, int64_t groups, bool silu, const Result &result) {
  const ops::TensorType perChannel{DType::Bf16, {computedChannels_.at(input)}};
  return append(ops::GroupNorm{groups, 1e-5F, silu}, {input},
                {randomConstant(perChannel, 1, 0.5F), randomConstant(perChannel, 0, 0.5F)},
                typeOf(input).shape, result);
}

TensorId OpListBuilder::affine(TensorId input, const Result &result) {
  const ops::TensorType perChannel{DType::F32, {computedChannels_.at(input)}};
  return append(ops::Affine{}, {input},
                {randomConstant(perChannel, 0, 1), randomConstant(perChannel, 0, 1)},
                typeOf(input).shape, result);
}

TensorId OpListBuilder::matMul(TensorId input, int64_t channels, const Result &result, float gain) {
  const int64_t depth = computedChannels_.at(input);
  return append(ops::MatMul{}, {input},
                {randomConstant({DType::Bfp16Transposed, {depth, channels}, typeOf(input).isSplit},
                                0, gain * inverseRoot(depth)),
                 randomConstant({DType::F32, {channels}}, 0, gain / 2)},
                withChannels(input, channels), result);
}

TensorId OpListBuilder::actMatmul(TensorId left, TensorId right, const Result &result) {
  const ops::TensorType type = typeOf(right);
  return append(ops::ActMatmul{}, {left, right}, {},
                withChannels(left, type.shape[type.dtype == DType::Bfp16 ? 1 : 2]), result);
}

TensorId OpListBuilder::linearAttention(ops::LinearAttention params, std::vector<TensorId> inputs,
                                        const Result &result) {
  const Shape shape = typeOf(inputs[0]).shape;
  return append(params, std::move(inputs), {}, shape, result);
}

TensorId OpListBuilder::upsample(TensorId input, const Result &result) {
  const Shape shape = typeOf(input).shape;
  return append(ops::Upsample{}, {input}, {}, {shape[0], 2 * shape[1], 2 * shape[2], shape[3]},
                result);
}

TensorId OpListBuilder::add(TensorId left, TensorId right, const Result &result) {
  return append(ops::Binary{ops::BinaryKind::Add}, {left, right}, {}, typeOf(left).shape, result);
}

TensorId OpListBuilder::mul(TensorId left, TensorId right, const Result &result) {
  return append(ops::Binary{ops::BinaryKind::Mul}, {left, right}, {}, typeOf(left).shape, result);
}

TensorId OpListBuilder::observe(TensorId input) {
  const Shape shape = typeOf(input).shape;
  const int64_t channels = shape.back();
  std::vector<float> identity(channels * channels);
  for (int64_t channel = 0; channel < channels; ++channel)
    identity[channel * channels + channel] = 1;
  return append(ops::MatMul{}, {input},
                {constant({DType::Bfp16Transposed, {channels, channels}}, identity),
                 constant({DType::F32, {channels}}, std::vector<float>(channels))},
                shape, {});
}

TensorId OpListBuilder::residualBlock(TensorId image, int64_t channels, int64_t groups) {
  TensorId branch = image;
  for (int layer = 0; layer < 2; ++layer)
    branch = conv(
        unary(ops::Pointwise{ops::PointwiseKind::Silu}, groupNorm(branch, groups, true), kToBfp16),
        channels, 3);
  const bool keepsChannels = computedChannels_.at(image) == channels;
  return add(keepsChannels ? image : conv(convert(image), channels, 1), branch);
}

TensorId OpListBuilder::attentionBlock(TensorId image, int64_t groups) {
  const Shape shape = typeOf(image).shape;
  const int64_t channels = shape[3];
  const TensorId tokens =
      convert(groupNorm(image, groups, false, {.pixels = {shape[1] * shape[2]}}));
  const TensorId values = matMul(tokens, channels, {DType::Bfp16Transposed});
  const TensorId keys = matMul(tokens, channels, kToBfp16);
  const TensorId queries = matMul(tokens, channels, kToBfp16, inverseRoot(channels));
  const TensorId weights = convert(unary(ops::Softmax{}, actMatmul(queries, keys)));
  const TensorId mixed = actMatmul(weights, values, kToBfp16);
  return add(matMul(mixed, channels, {.pixels = {shape[1], shape[2]}}), image);
}

ops::OpList OpListBuilder::finishWith(std::vector<TensorId> outputs) {
  list_.outputs = std::move(outputs);
  ops::validate(list_);
  return list_;
}

TensorId OpListBuilder::append(const ops::OpParams &params, std::vector<TensorId> inputs,
                               std::vector<TensorId> constants, Shape computed,
                               const Result &result) {
  const TensorId output = list_.tensors.size();
  computedChannels_[output] = computed.back();
  computed.back() += result.extraChannels;
  if (!result.pixels.empty())
    computed.insert(computed.erase(computed.begin() + 1, computed.end() - 1), result.pixels.begin(),
                    result.pixels.end());
  const std::string name = "op" + std::to_string(list_.ops.size());
  list_.tensors.push_back({name + ".out", {result.dtype, std::move(computed), result.isSplit}});
  list_.ops.push_back({name, params, std::move(inputs), std::move(constants), output});
  return output;
}

TensorId OpListBuilder::constant(ops::TensorType type, const std::vector<float> &values) {
  Bytes data = ops::encodeConstant(type, values);
  const TensorId id = list_.tensors.size();
  list_.tensors.push_back({"const" + std::to_string(id), std::move(type), std::move(data)});
  return id;
}

TensorId OpListBuilder::randomConstant(ops::TensorType type, float mean, float deviation) {
  const std::vector<float> values = randomFloats(type.shape, random_(), mean, deviation);
  return constant(std::move(type), values);
}

Shape OpListBuilder::withChannels(TensorId tensor, int64_t channels) const {
  Shape shape = typeOf(tensor).shape;
  shape.back() = channels;
  return shape;
}

} // namespace npuvae::synthetic
