#include "compiler/conversion/dd_to_tile/linear_attention.h"

#include "compiler/dialect/dd/dd.h"
#include "support/bf16.h"

namespace npuvae::tile {
namespace {

using mlir::Value;

constexpr ops::Pointwise kRelu{ops::PointwiseKind::Relu};
constexpr ops::Pointwise kReciprocal{ops::PointwiseKind::Reciprocal};
constexpr ops::Pointwise kOne{ops::PointwiseKind::Clip, {1, 1}};
/// Keys that sum to zero give products of zero, which any finite factor leaves so.
constexpr ops::Pointwise kAboveZero{ops::PointwiseKind::Clip, {0x1p-100F, 0x1p127F}};

/// Row i has `width` columns, with ones under the channels of channel i's head. The columns go
/// round and round the channels.
std::vector<float> onesOfEachHead(int64_t channels, int64_t depth, int64_t width) {
  std::vector<float> ones(channels * width);
  for (int64_t row = 0; row < channels; ++row)
    std::fill_n(&ones[row * width + row / depth * depth % width], depth, 1.0F);
  return ones;
}

} // namespace

GridType LinearAttentionBuilder::grid(schedule::Extent extent, Format format) const {
  return builder_.getType<GridType>(extent.pixels, extent.width, extent.channels, format, 0,
                                    Parts::Whole);
}

template <typename T>
Value LinearAttentionBuilder::constant(llvm::StringRef name, const ops::TensorType &type,
                                       const std::vector<T> &elements) {
  return dd::createConstant(builder_, builder_.getLoc(), name, type, elements);
}

Value LinearAttentionBuilder::asTokens(Value image) {
  const auto [pixels, width, channels] = gridTypeOf(image).extent();
  if (width == core::kPiecePixels)
    return image;
  return RegridOp::create(builder_, grid({pixels, core::kPiecePixels, channels}, Format::Bf16),
                          image);
}

Value LinearAttentionBuilder::encode(Value input, Format format, int64_t channels,
                                     const std::optional<ops::Pointwise> &function) {
  schedule::Extent extent = gridTypeOf(input).extent();
  extent.channels = channels;
  return builder_.sweep(grid(extent, format), channels, [&] {
    const Value piece = builder_.add<LoadOp>(input);
    if (function)
      builder_.add<PointwiseOp>(piece, *function);
  });
}

Value LinearAttentionBuilder::product(Value left, Value right, schedule::Extent extent,
                                      Format format) {
  return builder_.sweep(grid(extent, format), extent.channels,
                        [&] { builder_.add<MultiplyOp>(left, right); });
}

Value LinearAttentionBuilder::multiply(Value piece, Value other) {
  return builder_.add<BinaryOp>(piece, other, ops::Binary{ops::BinaryKind::Mul}.row().name);
}

Value LinearAttentionBuilder::headMask(int64_t channels, int64_t depth) {
  Value &mask = masks_[{channels, depth}];
  if (!mask)
    mask = ConstantGridOp::create(builder_,
                                  grid({channels, core::kPiecePixels, channels}, Format::Bf16),
                                  constant("mask", {ops::DType::Bf16, {channels, channels}},
                                           toBf16Parts(onesOfEachHead(channels, depth, channels))));
  return mask;
}

/// Gives each channel the reciprocal of epsilon plus the sum over its head.
Value LinearAttentionBuilder::invertTotals(Value weights, int64_t depth, float epsilon) {
  const schedule::Extent extent = gridTypeOf(weights).extent();
  const int64_t channels = extent.channels;
  const bool hasBands = channels > core::kPlaneChannels && core::kPlaneChannels % depth == 0;
  const int64_t summed = hasBands ? core::kPlaneChannels : channels;
  const Value ones = constant("ones", {ops::DType::Bfp16, {channels, 1, 1, summed}},
                              encodeBfp16Rows(onesOfEachHead(channels, depth, summed), summed));
  const Value bias =
      constant("epsilon", {ops::DType::F32, {channels}}, std::vector(channels, epsilon));
  return builder_.sweep(grid(extent, Format::Bf16), channels, [&] {
    const Value totals = builder_.add<ConvolveOp>(
        mlir::ValueRange(weights), mlir::ValueRange(ones), mlir::ValueRange(bias),
        hasBands ? builder_.getI64IntegerAttr(1) : nullptr, builder_.getI64IntegerAttr(1));
    builder_.add<PointwiseOp>(totals, kReciprocal);
  });
}

Value LinearAttentionBuilder::build(ops::LinearAttention params, mlir::ValueRange operands,
                                    GridType result) {
  const Value queries = operands[0], keys = asTokens(operands[1]), values = asTokens(operands[2]);
  const schedule::Extent extent = gridTypeOf(queries).extent();
  const int64_t channels = extent.channels, depth = channels / params.heads;
  const schedule::Extent square{channels, core::kPiecePixels, channels};
  const Value keyBlocks = encode(keys, Format::Bfp16Transposed, channels, kRelu);
  const Value valueBlocks = encode(values, Format::Bfp16Transposed, channels);
  const Value mask = headMask(channels, depth), identity = headMask(channels, 1);

  // A square has a token for each channel of the values, and a channel for each of the keys.
  const Value summary = product(valueBlocks, keyBlocks, square, Format::Bf16);
  const Value sumsInAColumn = product(keyBlocks, encode(keys, Format::Bfp16Transposed, 1, kOne),
                                      {channels, core::kPiecePixels, 1}, Format::Bfp16);
  const Value keySums =
      product(encode(mask, Format::Bfp16, 1, kOne), sumsInAColumn, square, Format::Bf16);
  const Value means = builder_.sweep(grid(square, Format::Bfp16), channels, [&] {
    const Value divisors = builder_.add<PointwiseOp>(builder_.add<LoadOp>(keySums), kAboveZero);
    multiply(multiply(builder_.add<PointwiseOp>(divisors, kReciprocal), summary), mask);
  });
  const Value diagonal = builder_.sweep(grid(square, Format::Bfp16), channels,
                                        [&] { multiply(builder_.add<LoadOp>(keySums), identity); });

  const Value weights =
      product(encode(queries, Format::Bfp16, channels, kRelu), diagonal, extent, Format::Bfp16);
  const Value factors = invertTotals(weights, depth, params.epsilon);
  const Value sums = product(weights, means, extent, Format::Bf16);
  return builder_.sweep(result, channels, [&] { multiply(builder_.add<LoadOp>(sums), factors); });
}

} // namespace npuvae::tile
