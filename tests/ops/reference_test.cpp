// The references and the interpreter, against values worked out by hand.
#include "ops/fast_products.h"
#include "ops/interpreter.h"
#include "tests/support/op_list_builder.h"

#include <gmock/gmock.h>

#include <cmath>

namespace npuvae::reference {
namespace {

using ops::DType;
using testing::ElementsAre;

auto near(const std::vector<float> &values) {
  return testing::Pointwise(testing::FloatNear(1e-6F), values);
}

TEST(Reference, ConvCorrelatesAndPadsEachImageWithZeros) {
  ThreadPool pool(2);
  const FloatTensor images{{2, 2, 2, 1}, {1, 2, 3, 4, 0, 0, 0, 1}};
  const FloatTensor weights{{1, 3, 3, 1}, {1, 2, 3, 4, 5, 6, 7, 8, 9}};
  EXPECT_THAT(conv(images, weights, {{1}, {100}}, pool).values,
              ElementsAre(177, 167, 147, 137, 109, 108, 106, 105));
}

TEST(Reference, ConvIgnoresChannelsPastItsWeights) {
  ThreadPool pool(1);
  EXPECT_THAT(
      conv({{1, 1, 1, 3}, {1, 2, 99}}, {{2, 1, 1, 2}, {1, 10, 100, 1000}}, {{2}, {0, 0.5}}, pool)
          .values,
      ElementsAre(21, 2100.5));
}

TEST(Reference, MatMulSharesOneMatrixOrTakesOnePerImage) {
  ThreadPool pool(1);
  const FloatTensor left{{2, 1, 2}, {1, 2, 3, 4}};
  EXPECT_THAT(matMul(left, {{2, 2}, {1, 10, 100, 1000}}, pool).values,
              ElementsAre(201, 2010, 403, 4030));
  EXPECT_THAT(matMul(left, {{2, 2, 1}, {1, 10, 100, 1000}}, pool).values, ElementsAre(21, 4300));
}

TEST(Reference, GroupNormNormalisesEachImageAndGroup) {
  const FloatTensor input{{2, 2, 2}, {1000, 5, 1006, 5, 6, 0, 0, 6}};
  EXPECT_THAT(groupNorm(input, {{2}, {1, 10}}, {{2}, {0, 1}}, 2, 16).values,
              near({-0.6F, 1, 0.6F, 1, 0.6F, -5, -0.6F, 7}));
}

TEST(Reference, SoftmaxRunsOverTheChannels) {
  EXPECT_THAT(softmax({{1, 2, 2}, {0, std::log(3.0F), 1000, 1000}}).values,
              near({0.25, 0.75, 0.5, 0.5}));
}

TEST(Reference, UpsampleRepeatsPixels) {
  EXPECT_THAT(upsample({{1, 1, 2, 2}, {1, 2, 3, 4}}).values,
              ElementsAre(1, 2, 1, 2, 3, 4, 3, 4, 1, 2, 1, 2, 3, 4, 3, 4));
}

TEST(Reference, Activations) {
  const float log3 = std::log(3.0F);
  const FloatTensor input{{1, 1, 3}, {-200, -log3, log3}};
  EXPECT_THAT(pointwise({ops::PointwiseKind::Silu}, input).values,
              near({0, -0.25F * log3, 0.75F * log3}));
  EXPECT_THAT(pointwise({ops::PointwiseKind::Tanh}, input).values, near({-1, -0.8F, 0.8F}));
  EXPECT_THAT(pointwise({ops::PointwiseKind::Relu}, input).values, ElementsAre(0, 0, log3));
  EXPECT_THAT(pointwise({ops::PointwiseKind::Clip, {-2, 1}}, input).values,
              ElementsAre(-2, -log3, 1));
}

TEST(Interpreter, EncodesBlocksFromBf16Values) {
  // BF16 rounds this down to a tie, which BFP16 rounds to even. One rounding would go up.
  const FloatTensor computed{{1, 1, 1}, {1 + 0x1p-7F + 0x1p-10F}};
  EXPECT_THAT(roundToType(computed, {DType::Bfp16, {1, 1, 3}}).values, ElementsAre(1, 0, 0));
}

TEST(Interpreter, RunsTransposedBlocksAlongTheTokens) {
  const FloatTensor computed{{1, 2, 2}, {1024, 1, 3, 2}};
  EXPECT_THAT(roundToType(computed, {DType::Bfp16, {1, 2, 2}}).values, ElementsAre(1024, 0, 3, 2));
  EXPECT_THAT(roundToType(computed, {DType::Bfp16Transposed, {1, 2, 2}}).values,
              ElementsAre(1024, 1, 0, 2));
}

TEST(Interpreter, AppliesSiluOnceAfterAGroupNormThatHasIt) {
  ThreadPool pool(1);
  const Shape shape = {1, 5, 8};
  test::OpListBuilder builder(shape, 1);
  const ops::TensorId normal = builder.groupNorm(builder.input(), 2, true);
  const ops::TensorId once = builder.unary(ops::Pointwise{ops::PointwiseKind::Silu}, normal);
  const ops::TensorId twice = builder.unary(ops::Pointwise{ops::PointwiseKind::Silu}, once);
  const auto valuesOf = [&](ops::TensorId output) {
    return interpret(builder.finish(output), test::randomBf16(shape, 2), pool)[0].values;
  };
  EXPECT_EQ(valuesOf(once), valuesOf(normal));
  EXPECT_NE(valuesOf(twice), valuesOf(normal));
}

TEST(FastProducts, AgreeWithThePlainOnes) {
  ThreadPool pool(2);
  std::mt19937 random(1);
  const auto upTo = [&](int64_t most) {
    return std::uniform_int_distribution<int64_t>(1, most)(random);
  };
  const auto noise = [&](const Shape &shape) {
    return widen(shape, test::randomBf16(shape, random()));
  };
  const auto isNear = [](const FloatTensor &plain) {
    return testing::Pointwise(testing::FloatNear(1e-3F), plain.values);
  };
  for (int round = 0; round < 12; ++round) {
    const ops::Conv params{
        {upTo(2), upTo(3)}, {upTo(2), upTo(2)}, {{upTo(3) - 1, upTo(3), upTo(2), 0}}, upTo(3)};
    const FloatTensor weights = noise({params.groups * upTo(40), upTo(3), upTo(3), upTo(50)});
    const FloatTensor image =
        noise({upTo(2), 5 + upTo(9), 5 + upTo(9), params.groups * weights.channels()});
    const FloatTensor bias = noise({weights.shape[0]});
    EXPECT_THAT(fastConv(image, weights, bias, pool, params).values,
                isNear(conv(image, weights, bias, pool, params)));
    const FloatTensor left = noise({2, upTo(120), upTo(300)}),
                      right = noise({2, left.channels(), upTo(70)});
    EXPECT_THAT(fastMatMul(left, right, pool).values, isNear(matMul(left, right, pool)));
  }
}

TEST(FastProducts, KeepWinogradsErrorFarBelowWhatChecksMeasure) {
  ThreadPool pool(2);
  const auto noise = [](const Shape &shape) {
    return widen(shape, test::randomBf16(shape, elementCount(shape)));
  };
  const FloatTensor image = noise({2, 31, 38, 70}), weights = noise({83, 3, 3, 70});
  const FloatTensor bias = noise({83});
  for (const ops::Conv &params : {ops::Conv{}, ops::Conv{.pads = {{0, 2, 3, 0}}}}) {
    const FloatTensor plain = conv(image, weights, bias, pool, params);
    const FloatTensor fast = fastConv(image, weights, bias, pool, params);
    ASSERT_EQ(fast.shape, plain.shape);
    double signal = 0, error = 0;
    for (size_t index = 0; index < plain.values.size(); ++index) {
      signal += std::pow(plain.values[index], 2);
      error += std::pow(fast.values[index] - plain.values[index], 2);
    }
    EXPECT_GT(10 * std::log10(signal / error), 100);
  }
}

} // namespace
} // namespace npuvae::reference
