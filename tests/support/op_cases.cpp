#include "tests/support/op_cases.h"

#include "ops/op_rules.h"
#include "tests/support/op_list_builder.h"

#include <cmath>

namespace npuvae::test {
namespace {

using ops::DType;
using ops::TensorId;

constexpr int64_t kMaxSide = 300;
constexpr int64_t kMaxPixels = 1500;
constexpr int64_t kMaxTokens = 400;
constexpr int64_t kMaxChannels = 300;
constexpr std::string_view kBfp16Suffix = "ToBfp16";

/// Draws one case. Each public method is a kind of case.
class CaseMaker {
public:
  CaseMaker(DType resultDType, ops::PointwiseKind pointwiseKind, uint32_t seed)
      : resultDType_(resultDType), pointwiseKind_(pointwiseKind), random_(seed) {}

  OpCase convert() { return unary(ops::Convert{}, &CaseMaker::spreadMagnitudes); }

  OpCase pointwise() {
    if (pointwiseKind_ == ops::PointwiseKind::Clip)
      return unary(ops::Pointwise{pointwiseKind_, {-0.3F, 0.9F}});
    ops::Pointwise function{pointwiseKind_};
    for (size_t index = 0; index < function.row().parameters().size(); ++index)
      function.arguments[index] = alpha();
    const bool takesZeros = pointwiseKind_ != ops::PointwiseKind::Reciprocal;
    return unary(function, takesZeros ? &CaseMaker::spreadMagnitudes : nullptr);
  }

  OpCase softmax() { return unary(ops::Softmax{}, &CaseMaker::spreadScores); }

  OpCase affine() {
    OpListBuilder builder = start(activation(channels()));
    return finish(builder, builder.affine(builder.input(), regrouped(shape_)));
  }

  OpCase add() {
    OpListBuilder builder = start(activation(channels()));
    const TensorId other = builder.affine(builder.input());
    return finish(builder, builder.add(builder.input(), other, regrouped(shape_)));
  }

  OpCase mul() {
    OpListBuilder builder = start(activation(channels()));
    const TensorId other = builder.affine(builder.input());
    return finish(builder, builder.mul(builder.input(), other, regrouped(shape_)));
  }

  OpCase upsample() {
    OpListBuilder builder = start(image(channels(), kMaxPixels / 4));
    return finish(builder, builder.upsample(builder.input(), stored()));
  }

  OpCase groupNorm() { return norm(false, 0.5F); }
  OpCase groupNormFarFromZero() { return norm(false, 40); }
  OpCase groupNormWithSilu() { return norm(true, 0.5F); }

  OpCase groupNormThenSilu() {
    const int64_t groups = extent(32);
    OpListBuilder builder = start(activation(groups * extent(kMaxChannels / groups)));
    const TensorId normal = builder.groupNorm(builder.input(), groups, true);
    return finish(builder, builder.unary(ops::Pointwise{ops::PointwiseKind::Silu}, normal,
                                         regrouped(shape_)));
  }

  OpCase pixelNorm() {
    OpListBuilder builder = start(activation(channels()));
    // Each pixel gets moments of its own, so that mixing two of them up shows. Some are all zeros.
    for (int64_t i = 0; i < std::ssize(input_); ++i) {
      const int64_t pixel = i / shape_.back();
      const float scale = pixel % 11 == 3 ? 0 : std::exp2(static_cast<float>(pixel % 23 - 14));
      input_[i] = Bf16::from((input_[i].toFloat() + static_cast<float>(pixel % 5 - 2)) * scale);
    }
    return finish(builder,
                  builder.unary(ops::PixelNorm{1e-6F, coin()}, builder.input(), regrouped(shape_)));
  }

  /// Each convolution has a norm, a scale and a SiLU before it, as in Wan's decoder.
  OpCase pixelNormBlock() {
    const int64_t depth = 8 + channels();
    OpListBuilder builder = start(image(depth, kMaxPixels / 4));
    TensorId branch = builder.input();
    for (int layer = 0; layer < 2; ++layer) {
      const TensorId normal = builder.affine(builder.unary(ops::PixelNorm{1e-6F, coin()}, branch));
      branch = builder.conv(
          builder.unary(ops::Pointwise{ops::PointwiseKind::Silu}, normal, kToBfp16), depth, 3);
    }
    return finishChain(builder, builder.add(builder.input(), branch));
  }

  OpCase conv1x1() { return conv(1); }
  OpCase conv3x3() { return conv(3); }

  OpCase convOfAnyKernel() { return conv(dense(sameAxis(11), sameAxis(11))); }
  OpCase paddedConv() { return conv(dense(repadded(sameAxis(5)), repadded(sameAxis(5)))); }
  OpCase stridedConv() { return conv(dense(strided(sameAxis(7)), strided(sameAxis(7)))); }
  OpCase dilatedConv() { return conv(dense(sameAxis(5, extent(12)), sameAxis(5, extent(12)))); }
  OpCase depthwiseConv() { return conv({anyAxis(7), anyAxis(7), 1 + extent(100), 1, extent(3)}); }

  /// No BFP16 block of the input holds the channels of two of a group's weight blocks.
  OpCase groupedConv() {
    const int64_t depth = coin() ? extent(8) : 8 * extent(4);
    return conv({anyAxis(5), anyAxis(5), 1 + extent(7), depth, extent(40)});
  }

  /// Here some do.
  OpCase raggedGroupedConv() {
    return conv({anyAxis(5), anyAxis(5), 1 + extent(4), 8 * extent(3) + extent(7), extent(40)});
  }

  OpCase signalConv() {
    const ops::ConvGeometry geometry = dense({1, 1, 1, 0, 0}, anyAxis(11));
    return conv(geometry, {batch(), 1, extent(kMaxPixels), geometry.depth()});
  }

  OpCase depthToSpace() {
    const ops::DepthToSpace block{extent(4), extent(4)};
    const int64_t pixels = block.blockHeight * block.blockWidth;
    const int64_t channelCount = coin() ? extent(40) : 16 * extent(4);
    OpListBuilder builder = start(image(pixels * channelCount, kMaxPixels / pixels));
    const std::array crop = {uniform(0, block.blockHeight - 1), uniform(0, block.blockWidth - 1)};
    return finish(builder, builder.depthToSpace(builder.input(), block, crop, stored()));
  }

  OpCase gatherPixels() {
    OpListBuilder builder = start(image(channels(), kMaxPixels / 16));
    const auto anyRuns = [&](int64_t length) {
      ops::IndexRuns picked;
      for (int64_t count = extent(2); count > 0; --count) {
        const int64_t first = uniform(0, length - 1), step = std::min(extent(2), length - first);
        const ops::IndexRun backwards{first, extent(std::min<int64_t>(first + 1, 3)), -1};
        const int64_t fitting = (length - 1 - first) / step + 1;
        picked.runs.push_back(
            first > 0 && coin() ? backwards
                                : ops::IndexRun{first, fitting, fitting > 1 ? step : 1, extent(2)});
      }
      return picked;
    };
    const ops::GatherPixels gather{anyRuns(shape_[1]), anyRuns(shape_[2])};
    return finish(builder, builder.gatherPixels(builder.input(), gather, stored()));
  }

  /// A transposed convolution of stride 2 as it is lowered, and the layer after it.
  OpCase transposedConvBlock() {
    const int64_t outputs = 8 + extent(40);
    OpListBuilder builder = start(image(8 + extent(40), kMaxPixels / 4));
    TensorId x = builder.conv(builder.convert(builder.input()), 4 * outputs, uniform(1, 3));
    x = builder.depthToSpace(x, {2, 2}, {uniform(0, 1), uniform(0, 1)});
    x = builder.unary(ops::Pointwise{ops::PointwiseKind::LeakyRelu, {0.2F}}, x, kToBfp16);
    return finishChain(builder, builder.conv(x, outputs, 3));
  }

  /// MobileNet's inverted bottleneck.
  OpCase separableBlock() {
    const int64_t wide = 16 + extent(100);
    OpListBuilder builder = start(image(8 + extent(24), kMaxPixels));
    TensorId x = builder.conv(builder.convert(builder.input()), wide, 1);
    x = builder.conv(builder.unary(ops::Pointwise{ops::PointwiseKind::HardSwish}, x, kToBfp16),
                     {sameAxis(5), sameAxis(5), wide, 1, 1});
    x = builder.conv(builder.unary(ops::Pointwise{ops::PointwiseKind::Elu, {1}}, x, kToBfp16),
                     shape_[3], 1);
    return finishChain(builder, builder.add(x, builder.input()));
  }

  /// Heads may lie inside a plane, fill one or span several.
  OpCase linearAttention() {
    const int64_t depth = coin() ? 4 << uniform(0, 4) : 3 + extent(40);
    const int64_t heads = extent(200 / depth);
    OpListBuilder builder = start(activation(8 + extent(40)));
    const TensorId blocks = builder.convert(builder.input());
    std::vector<TensorId> operands(3);
    std::ranges::generate(operands, [&] { return builder.matMul(blocks, heads * depth); });
    Result result = regrouped(shape_);
    result.dtype = DType::Bfp16;
    const TensorId mixed =
        builder.linearAttention({heads, coin() ? 1e-15F : 100.0F}, operands, result);
    return finishChain(builder, builder.matMul(mixed, 8 + extent(40)));
  }

  /// The Stable Diffusion encoder in miniature.
  OpCase encoder() {
    const int64_t groups = extent(4);
    const int64_t narrow = groups * (8 + extent(8)), wide = groups * (16 + extent(8));
    OpListBuilder builder = start({batch(), 7 + extent(17), 7 + extent(17), 3});
    TensorId x = builder.conv(builder.convert(builder.input(), 13), narrow, 3);
    const ops::ConvAxis halving{3, 2, 1, 0, 1};
    x = builder.conv(builder.convert(builder.residualBlock(x, narrow, groups)),
                     {halving, halving, 1, narrow, narrow});
    x = builder.attentionBlock(builder.residualBlock(x, wide, groups), groups);
    x = builder.unary(ops::Pointwise{ops::PointwiseKind::Silu}, builder.groupNorm(x, groups, true),
                      kToBfp16);
    return finishChain(builder, builder.conv(x, 8, 3));
  }

  OpCase upsampleThenConv() {
    OpListBuilder builder = start(image(channels(), kMaxPixels / 4));
    const TensorId large = builder.convert(builder.upsample(builder.input()));
    const int64_t outputs = channels();
    return finish(builder, builder.conv(large, outputs, 3, stored()));
  }

  OpCase splitConv() {
    const int64_t side = 2 * extent(2) - 1;
    return splitConvThenProjection(
        ops::ConvGeometry::of({}, {extent(140), side, side, 4 + extent(100)}));
  }

  OpCase splitGeneralConv() {
    const int64_t groups = coin() ? 1 : 1 + extent(coin() ? 5 : 40);
    return splitConvThenProjection({anyAxis(4), anyAxis(4), groups, extent(groups > 6 ? 2 : 20),
                                    1 + extent(groups > 6 ? 3 : 40)});
  }

  OpCase splitUpsampleThenConv() {
    OpListBuilder builder = start(image(8 + extent(70), kMaxPixels / 4));
    const TensorId large =
        builder.unary(ops::Convert{}, builder.upsample(builder.input()), kToSplitBfp16);
    return finishChain(builder, builder.conv(large, 8 + extent(70), 3));
  }

  /// The scores reach into the hundreds, where BF16 would lose them.
  OpCase splitAttention() {
    OpListBuilder builder = start({batch(), 20 + extent(kMaxTokens), 16 + extent(140)});
    const Result forScores{.dtype = DType::Bfp16, .isSplit = coin()};
    const Result forValues{.dtype = DType::Bfp16, .isSplit = coin()};
    // A large part that all tokens share makes every score large.
    for (Bf16 &value : input_)
      value = Bf16::from(2 + value.toFloat() / 8);
    const TensorId tokens = builder.unary(ops::Convert{}, builder.input(), forScores);
    const TensorId scores = builder.actMatmul(tokens, tokens, kToSplitBf16);
    const TensorId weights =
        builder.unary(ops::Convert{}, builder.unary(ops::Softmax{}, scores), forValues);
    const TensorId values = builder.matMul(
        tokens, 8 + extent(200), {.dtype = DType::Bfp16Transposed, .isSplit = forValues.isSplit});
    return finishChain(builder, builder.actMatmul(weights, values));
  }

  OpCase matMul() {
    OpListBuilder builder = start(activation(channels()));
    const TensorId left = builder.convert(builder.input(), extraChannels());
    const int64_t outputs = channels();
    return finish(builder, builder.matMul(left, outputs, regrouped(shape_)));
  }

  OpCase queriesTimesKeys() {
    OpListBuilder builder = start(tokens(channels(), kMaxTokens));
    const TensorId queries = builder.convert(builder.input(), extraChannels());
    const TensorId keys = builder.affine(builder.input(), kToBfp16);
    return finish(builder, builder.actMatmul(queries, keys, regrouped(shape_)));
  }

  OpCase weightsTimesValues() {
    OpListBuilder builder = start(tokens(channels(), kMaxTokens));
    const TensorId source = builder.convert(builder.input());
    const TensorId values = builder.matMul(source, channels(), {DType::Bfp16Transposed});
    const TensorId weights = builder.matMul(source, shape_[1], {DType::Bfp16, extraChannels()});
    return finish(builder, builder.actMatmul(weights, values, regrouped(shape_)));
  }

  OpCase attention() {
    const int64_t groups = extent(8);
    OpListBuilder builder = start(image(groups * (8 + extent(24)), kMaxTokens));
    return finishChain(builder, builder.attentionBlock(builder.input(), groups));
  }

  OpCase residualBlock() {
    const int64_t groups = extent(8);
    OpListBuilder builder = start(image(groups * (8 + extent(16)), kMaxPixels));
    const int64_t outputs = coin() ? shape_[3] : groups * (8 + extent(16));
    return finishChain(builder, builder.residualBlock(builder.input(), outputs, groups));
  }

  /// A 3-D convolution is a sum of convolutions of frames. A residual may follow.
  OpCase sumOfConvs() {
    OpListBuilder builder = start(image(8 + extent(80), kMaxPixels / 2));
    const auto term = [&] {
      const TensorId frame =
          coin()
              ? builder.affine(builder.input(), kToBfp16)
              : builder.convert(builder.conv(builder.convert(builder.input()), 32 * extent(3), 1));
      return builder.conv(frame, shape_[3], extent(5) == 1 ? 1 : 3);
    };
    TensorId sum = term();
    for (int64_t more = extent(4); more > 0; --more)
      sum = builder.add(sum, term());
    return finishChain(builder, coin() ? builder.add(builder.input(), sum) : sum);
  }

  /// A block of the tiny autoencoders, whose convolutions have no norm between them.
  OpCase reluBlock() {
    OpListBuilder builder = start(image(8 + extent(80), kMaxPixels));
    TensorId branch = builder.conv(builder.convert(builder.input()), shape_[3], 3);
    branch = builder.conv(builder.unary(ops::Pointwise{ops::PointwiseKind::Relu}, branch, kToBfp16),
                          shape_[3], 3);
    return finishChain(builder, builder.unary(ops::Pointwise{ops::PointwiseKind::Relu},
                                              builder.add(branch, builder.input())));
  }

  /// The Stable Diffusion architecture in miniature.
  OpCase decoder() {
    const int64_t groups = extent(4);
    const int64_t wide = groups * (16 + extent(8)), narrow = groups * (8 + extent(8));
    OpListBuilder builder = start({batch(), 3 + extent(9), 3 + extent(9), 4});
    TensorId x = builder.conv(builder.convert(builder.input(), 12), wide, 3);
    x = builder.attentionBlock(builder.residualBlock(x, wide, groups), groups);
    x = builder.conv(builder.convert(builder.upsample(x)), wide, 3);
    x = builder.groupNorm(builder.residualBlock(x, narrow, groups), groups, true);
    return finishChain(
        builder,
        builder.conv(builder.unary(ops::Pointwise{ops::PointwiseKind::Silu}, x, kToBfp16), 3, 3));
  }

private:
  OpCase unary(const ops::OpParams &params, void (CaseMaker::*reshapeValues)() = nullptr) {
    OpListBuilder builder = start(activation(channels()));
    if (reshapeValues)
      (this->*reshapeValues)();
    return finish(builder, builder.unary(params, builder.input(), regrouped(shape_)));
  }

  OpCase norm(bool withSilu, float mean) {
    const int64_t groups = extent(32);
    OpListBuilder builder = start(activation(groups * extent(kMaxChannels / groups)));
    // Each image and group gets moments of its own, so that mixing two of them up shows.
    const int64_t perImage = std::ssize(input_) / shape_[0], width = shape_.back() / groups;
    for (int64_t i = 0; i < std::ssize(input_); ++i) {
      const int64_t variant = (i / perImage + i % shape_.back() / width) % 4;
      input_[i] = Bf16::from((input_[i].toFloat() + mean) * (variant - 1.25F));
    }
    return finish(builder, builder.groupNorm(builder.input(), groups, withSilu, regrouped(shape_)));
  }

  OpCase conv(int64_t kernel) {
    OpListBuilder builder = start(image(channels(), kMaxPixels));
    const TensorId source = builder.convert(builder.input(), extraChannels());
    const int64_t outputs = channels();
    return finish(builder, builder.conv(source, outputs, kernel, stored()));
  }

  OpCase conv(const ops::ConvGeometry &geometry) {
    return conv(geometry, image(geometry.depth(), kMaxPixels));
  }

  /// The image grows if the kernel does not fit it.
  OpCase conv(const ops::ConvGeometry &geometry, Shape shape) {
    for (const auto &[index, axis] : {std::pair(1, geometry.down), std::pair(2, geometry.across)})
      shape[index] = std::max(shape[index], axis.span() - axis.padBefore - axis.padAfter);
    OpListBuilder builder = start(std::move(shape));
    const TensorId source = builder.convert(builder.input(), extraChannels());
    return finish(builder, builder.conv(source, geometry, stored()));
  }

  /// From an input that may be split itself, through a split result.
  OpCase splitConvThenProjection(const ops::ConvGeometry &geometry) {
    shape_ = image(geometry.depth(), kMaxPixels);
    for (const auto &[index, axis] : {std::pair(1, geometry.down), std::pair(2, geometry.across)})
      shape_[index] = std::max(shape_[index], axis.span() + 3);
    const bool splitsInput = coin();
    std::vector<float> values(elementCount(shape_));
    std::ranges::generate(values, [&] { return std::normal_distribution<float>()(random_); });
    input_ = toBf16Parts(values, splitsInput ? 2 : 1);
    OpListBuilder builder(shape_, random_(), splitsInput);
    const auto split = [&](TensorId x) {
      return builder.unary(ops::Convert{}, x, {DType::Bfp16, extraChannels(), {}, true});
    };
    const TensorId sums = builder.conv(split(builder.input()), geometry, kToSplitBf16);
    return finishChain(builder, builder.conv(split(sums), 8 + extent(40), 1));
  }

  ops::ConvGeometry dense(const ops::ConvAxis &down, const ops::ConvAxis &across) {
    return {down, across, 1, extent(70), extent(140)};
  }

  /// Keeps the size.
  ops::ConvAxis sameAxis(int64_t maxTaps, int64_t dilation = 1) {
    const int64_t taps = uniform(1, maxTaps), reach = (taps - 1) * dilation;
    return {taps, 1, taps == 1 ? 1 : dilation, reach / 2, reach - reach / 2};
  }

  /// From no padding to more than the kernel spans, which gives pixels that are only the bias.
  ops::ConvAxis repadded(ops::ConvAxis axis) {
    axis.padBefore = uniform(0, axis.span());
    axis.padAfter = uniform(0, axis.span());
    return axis;
  }

  ops::ConvAxis strided(ops::ConvAxis axis) {
    axis.stride = coin() ? 2 : uniform(1, 4);
    return coin() ? axis : repadded(axis);
  }

  ops::ConvAxis anyAxis(int64_t maxTaps) {
    const ops::ConvAxis axis = sameAxis(maxTaps, coin() ? 1 : extent(3));
    return coin() ? axis : strided(axis);
  }

  float alpha() { return static_cast<float>(uniform(1, 150)) / 100; }

  /// From about 2^-12 to 2^8, and now and then zero.
  void spreadMagnitudes() {
    for (Bf16 &value : input_) {
      const int exponent = static_cast<int>(uniform(-11, 7));
      value = Bf16::from(exponent == -11 ? 0 : std::ldexp(value.toFloat(), exponent));
    }
  }

  /// Far enough from zero that exp overflows unless the row's maximum is subtracted.
  void spreadScores() {
    const auto mean = static_cast<float>(100 * uniform(-1, 1));
    const auto deviation = static_cast<float>(extent(8));
    input_ = randomBf16(shape_, random_(), mean, deviation);
  }

  int64_t uniform(int64_t min, int64_t max) {
    return std::uniform_int_distribution(min, max)(random_);
  }
  bool coin() { return uniform(0, 1) == 1; }

  /// From 1 to `max`. Half of the draws favour small extents, which meet the most edges.
  int64_t extent(int64_t max) {
    if (coin())
      return uniform(1, max);
    return std::lround(std::pow(max, std::uniform_real_distribution()(random_)));
  }

  int64_t batch() { return coin() ? 1 : uniform(1, 3); }
  int64_t channels() { return uniform(0, 3) == 0 ? 16 * extent(16) : extent(kMaxChannels); }
  int64_t extraChannels() { return coin() ? 0 : extent(20); }

  Shape image(int64_t channelCount, int64_t maxPixels) {
    const int64_t first = extent(coin() ? kMaxSide : std::lround(std::sqrt(maxPixels)));
    const int64_t second = extent(std::clamp<int64_t>(maxPixels / first, 1, kMaxSide));
    return coin() ? Shape{batch(), first, second, channelCount}
                  : Shape{batch(), second, first, channelCount};
  }

  Shape tokens(int64_t channelCount, int64_t maxCount) {
    return {batch(), extent(maxCount), channelCount};
  }

  Shape activation(int64_t channelCount) {
    return coin() ? image(channelCount, kMaxPixels) : tokens(channelCount, kMaxPixels);
  }

  Result stored() { return {resultDType_, resultDType_ == DType::Bf16 ? 0 : extraChannels()}; }

  /// Now and then turns an image into tokens, or tokens into an image.
  Result regrouped(const Shape &shape) {
    Result result = stored();
    if (uniform(0, 2) > 0)
      return result;
    const int64_t count = ops::rowCount(shape) / shape[0];
    int64_t height = extent(count);
    while (count % height != 0)
      --height;
    result.pixels = shape.size() == 4 ? Shape{count} : Shape{height, count / height};
    return result;
  }

  OpListBuilder start(Shape shape) {
    shape_ = std::move(shape);
    input_ = randomBf16(shape_, random_());
    return {shape_, static_cast<uint32_t>(random_())};
  }

  OpCase finish(OpListBuilder &builder, TensorId result) {
    const bool isBf16 = builder.typeOf(result).dtype == DType::Bf16;
    return {builder.finish(isBf16 ? result : builder.observe(result)), input_};
  }

  OpCase finishChain(OpListBuilder &builder, TensorId result) {
    return {builder.finish(result), input_, true};
  }

  DType resultDType_;
  ops::PointwiseKind pointwiseKind_;
  std::mt19937 random_;
  Shape shape_;
  std::vector<Bf16> input_;
};

struct Kind {
  OpCase (CaseMaker::*make)();
  DType resultDType;
  ops::PointwiseKind pointwiseKind = {};
};

using Kinds = std::map<std::string, Kind>;
using Makers = std::map<std::string, OpCase (CaseMaker::*)()>;

Kinds withBothResults(Kinds kinds, const Makers &makers) {
  for (const auto &[name, make] : makers) {
    kinds[name] = {make, DType::Bf16};
    kinds[name + std::string(kBfp16Suffix)] = {make, DType::Bfp16};
  }
  return kinds;
}

Kinds decoderKinds() {
  Kinds kinds = {
      {"Convert", {&CaseMaker::convert, DType::Bfp16}},
      {"Attention", {&CaseMaker::attention, DType::Bf16}},
      {"ResidualBlock", {&CaseMaker::residualBlock, DType::Bf16}},
      {"PixelNormBlock", {&CaseMaker::pixelNormBlock, DType::Bf16}},
      {"ReluBlock", {&CaseMaker::reluBlock, DType::Bf16}},
      {"SplitAttention", {&CaseMaker::splitAttention, DType::Bf16}},
      {"SplitConv", {&CaseMaker::splitConv, DType::Bf16}},
      {"SplitUpsampleThenConv", {&CaseMaker::splitUpsampleThenConv, DType::Bf16}},
      {"SumOfConvs", {&CaseMaker::sumOfConvs, DType::Bf16}},
      {"Decoder", {&CaseMaker::decoder, DType::Bf16}},
  };
  const Makers withEitherResult = {
      {"Add", &CaseMaker::add},
      {"Affine", &CaseMaker::affine},
      {"Conv1x1", &CaseMaker::conv1x1},
      {"Conv3x3", &CaseMaker::conv3x3},
      {"GroupNorm", &CaseMaker::groupNorm},
      {"GroupNormFarFromZero", &CaseMaker::groupNormFarFromZero},
      {"GroupNormThenSilu", &CaseMaker::groupNormThenSilu},
      {"GroupNormWithSilu", &CaseMaker::groupNormWithSilu},
      {"MatMul", &CaseMaker::matMul},
      {"Mul", &CaseMaker::mul},
      {"PixelNorm", &CaseMaker::pixelNorm},
      {"QueriesTimesKeys", &CaseMaker::queriesTimesKeys},
      {"Softmax", &CaseMaker::softmax},
      {"Upsample", &CaseMaker::upsample},
      {"UpsampleThenConv", &CaseMaker::upsampleThenConv},
      {"WeightsTimesValues", &CaseMaker::weightsTimesValues},
  };
  // Every row of the table is tested, with no line of its own here.
  for (const ops::PointwiseRow &row : ops::kPointwiseTable) {
    kinds[std::string(row.name)] = {&CaseMaker::pointwise, DType::Bf16, row.kind};
    kinds[std::string(row.name) + std::string(kBfp16Suffix)] = {&CaseMaker::pointwise, DType::Bfp16,
                                                                row.kind};
  }
  return withBothResults(kinds, withEitherResult);
}

Kinds generalKinds() {
  const Kinds kinds = {
      {"ConvOfAnyKernel", {&CaseMaker::convOfAnyKernel, DType::Bf16}},
      {"DilatedConv", {&CaseMaker::dilatedConv, DType::Bf16}},
      {"Encoder", {&CaseMaker::encoder, DType::Bf16}},
      {"GroupedConv", {&CaseMaker::groupedConv, DType::Bf16}},
      {"LinearAttention", {&CaseMaker::linearAttention, DType::Bf16}},
      {"PaddedConv", {&CaseMaker::paddedConv, DType::Bf16}},
      {"RaggedGroupedConv", {&CaseMaker::raggedGroupedConv, DType::Bf16}},
      {"SeparableBlock", {&CaseMaker::separableBlock, DType::Bf16}},
      {"SignalConv", {&CaseMaker::signalConv, DType::Bf16}},
      {"SplitGeneralConv", {&CaseMaker::splitGeneralConv, DType::Bf16}},
      {"TransposedConvBlock", {&CaseMaker::transposedConvBlock, DType::Bf16}},
  };
  const Makers withEitherResult = {
      {"DepthToSpace", &CaseMaker::depthToSpace},
      {"DepthwiseConv", &CaseMaker::depthwiseConv},
      {"GatherPixels", &CaseMaker::gatherPixels},
      {"StridedConv", &CaseMaker::stridedConv},
  };
  return withBothResults(kinds, withEitherResult);
}

std::vector<std::string> namesOf(const Kinds &kinds) {
  std::vector<std::string> names;
  for (const auto &[name, kind] : kinds)
    names.push_back(name);
  return names;
}

} // namespace

std::vector<std::string> opCaseKinds() {
  return namesOf(decoderKinds());
}

std::vector<std::string> generalOpCaseKinds() {
  return namesOf(generalKinds());
}

OpCase makeOpCase(const std::string &kind, uint32_t seed) {
  // Mixing in the name gives each kind shapes of its own.
  std::seed_seq name(kind.begin(), kind.end());
  Kinds kinds = decoderKinds();
  kinds.merge(generalKinds());
  const auto [make, resultDType, pointwiseKind] = kinds.at(kind);
  return (CaseMaker(resultDType, pointwiseKind, std::mt19937(name)() + seed).*make)();
}

} // namespace npuvae::test
