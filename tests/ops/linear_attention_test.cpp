#include "ops/linear_attention.h"

#include <gmock/gmock.h>

#include <numeric>
#include <random>

namespace npuvae::reference {
namespace {

TEST(LinearAttention, WeighsTheValuesOfEachHeadApart) {
  ThreadPool pool(1);
  const Shape shape = {1, 2, 2};
  const AttentionOperands operands{
      {shape, {1, 2, -1, 1}}, {shape, {1, -5, 3, 2}}, {shape, {10, 100, 20, 200}}};
  EXPECT_THAT(linearAttention(operands, {2, 1}, pool).values,
              testing::ElementsAre(70.0F / 5, 800.0F / 5, 0, 400.0F / 3));
}

TEST(LinearAttention, GradientsAreThoseOfSmallDifferences) {
  ThreadPool pool(1);
  std::mt19937 random(0);
  const auto awayFromZero = [&] {
    FloatTensor tensor = FloatTensor::zeros({2, 2, 3, 6});
    for (float &value : tensor.values)
      value = std::uniform_real_distribution(0.2F, 1.0F)(random) * (random() % 3 == 0 ? -1 : 1);
    return tensor;
  };
  constexpr ops::LinearAttention kParams{2, 0.5F};
  constexpr float kStep = 0.01F;
  const AttentionOperands operands{awayFromZero(), awayFromZero(), awayFromZero()};
  const FloatTensor weights = awayFromZero();
  const AttentionOperands gradients = linearAttentionGradients(operands, kParams, weights, pool);
  for (const auto operand :
       {&AttentionOperands::queries, &AttentionOperands::keys, &AttentionOperands::values}) {
    for (size_t index = 0; index < weights.values.size(); ++index) {
      const auto weightedSum = [&](float step) {
        AttentionOperands moved = operands;
        (moved.*operand).values[index] += step;
        const std::vector<float> result = linearAttention(moved, kParams, pool).values;
        return std::inner_product(result.begin(), result.end(), weights.values.begin(), 0.0);
      };
      EXPECT_NEAR((gradients.*operand).values[index],
                  (weightedSum(kStep) - weightedSum(-kStep)) / (2 * kStep), 2e-3);
    }
  }
}

} // namespace
} // namespace npuvae::reference
