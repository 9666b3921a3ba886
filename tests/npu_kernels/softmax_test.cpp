// The running softmax, step by step, against one in double precision.
#include "tests/npu_kernels/core_test.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <random>

namespace npuvae::test {
namespace {

namespace kernels = core::kernels;
using core::SoftmaxState;
using Scores = std::array<float, kPieceValues>;

constexpr int kSteps = 12;

/// The pixel of a value in a piece of sums.
constexpr int pixelOf(int index) {
  return index / 128 * 4 + index % 32 / 8;
}

class RunningSoftmax : public CoreTest {
protected:
  static constexpr Address kState = buffer(0), kScores = buffer(1), kSums = buffer(2);

  /// Each step adds its exponentials to the sums, so every score's weight is checked through them.
  void expectRightWeights(const std::function<float(int step, int pixel)> &level, float spread) {
    roundToNearestEven();
    std::mt19937 random(7);
    std::normal_distribution<float> normal;
    kernels::fill(kState, sizeof(SoftmaxState), 0);
    kernels::fill(kState, sizeof(SoftmaxState::references), core::kLowestScore);
    kernels::fill(kSums, core::kSumsPieceBytes, 0);
    std::vector<Scores> steps(kSteps);
    std::array<double, core::kPiecePixels> peaks{}, totals{};
    peaks.fill(-HUGE_VAL);
    for (int step = 0; step < kSteps; ++step) {
      for (int i = 0; i < kPieceValues; ++i) {
        steps[step][i] = level(step, pixelOf(i)) + spread * normal(random);
        peaks[pixelOf(i)] = std::max<double>(peaks[pixelOf(i)], steps[step][i]);
      }
      write(kScores, steps[step]);
      kernels::raiseReferences(kState, kScores, 1, step == 0 ? 0 : kSums, step == 0 ? 0 : 1);
      kernels::exponentiate(kScores, kScores, kState);
      kernels::addTotals(kState, kScores);
      kernels::addScores(kSums, kScores);
    }
    std::array<double, kPieceValues> expected{};
    for (const Scores &scores : steps) {
      for (int i = 0; i < kPieceValues; ++i) {
        const double weight = std::exp(scores[i] - peaks[pixelOf(i)]);
        expected[i] += weight;
        totals[pixelOf(i)] += weight;
      }
    }
    const auto state = read<SoftmaxState>(kState);
    const auto sums = read<Scores>(kSums);
    for (int i = 0; i < kPieceValues; ++i) {
      const auto &lanes = state.totals[pixelOf(i)];
      const double share = expected[i] / totals[pixelOf(i)];
      ASSERT_NEAR(sums[i] / std::reduce(std::begin(lanes), std::end(lanes)), share,
                  0.015 * share + 1e-20)
          << "value " << i;
    }
  }
};

TEST_F(RunningSoftmax, WeighsScoresThatNeverRise) {
  expectRightWeights([](int, int pixel) { return 40.0F * static_cast<float>(pixel - 16); }, 2);
}

// The earlier sums matter most where the scores have only just left their headroom.
TEST_F(RunningSoftmax, ShrinksTheSumsOfJustThePixelsWhoseScoresRise) {
  expectRightWeights([](int step, int pixel) { return 0.1F * static_cast<float>(step * pixel); },
                     1);
}

TEST_F(RunningSoftmax, KeepsEveryBitOfLargeScores) {
  expectRightWeights([](int step, int) { return 1e6F + 3.0F * static_cast<float>(step); }, 2);
}

TEST_F(RunningSoftmax, ForgetsFirstScoresThatWereMaskedOut) {
  expectRightWeights([](int step, int) { return step < 2 ? -3e38F : -500.0F; }, 3);
}

// Beyond an image's edge, scores are whatever the memory held.
TEST_F(RunningSoftmax, EndsOnAnyBitsAndKeepsThemFromOtherPixels) {
  roundToNearestEven();
  std::mt19937 random(3);
  for (int trial = 0; trial < 20; ++trial) {
    Scores scores{};
    for (int i = 0; i < kPieceValues; ++i) {
      const auto bits = static_cast<uint32_t>(random()) | (random() % 4 == 0 ? 0x7F800000 : 0);
      scores[i] = pixelOf(i) < 5 ? 100 : std::bit_cast<float>(bits);
    }
    write(kScores, scores);
    kernels::fill(kState, sizeof(SoftmaxState), core::kLowestScore);
    kernels::raiseReferences(kState, kScores, 1, 0, 0);
    EXPECT_NEAR(read<SoftmaxState>(kState).references[4][0], 92, 8);
  }
}

TEST_F(RunningSoftmax, HidesTheScoresOfMissingChannelsAlone) {
  Scores scores{};
  scores.fill(NAN);
  write(kScores, scores);
  kernels::hideScores(kScores, 13);
  const auto bits = read<std::array<int32_t, kPieceValues>>(kScores);
  for (int i = 0; i < kPieceValues; ++i)
    ASSERT_EQ(bits[i] == core::kLowestScore, i % 128 / 32 * 8 + i % 8 >= 13) << "value " << i;
}

} // namespace
} // namespace npuvae::test
