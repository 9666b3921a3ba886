#include "compiler/dialect/tile/fold_upsampling.h"

#include <gmock/gmock.h>

#include <random>

namespace npuvae::tile {
namespace {

using testing::ElementsAre;

constexpr int64_t kLanes = Bfp16Block::kValues;

std::vector<float> fold(const std::vector<float> &weights, int64_t depth, bool isSplit = false) {
  const auto blocks = (isSplit ? encodeSplitBfp16Rows : encodeBfp16Rows)(weights, depth);
  const auto bytes = std::as_bytes(std::span(blocks));
  const ops::TensorType type{
      ops::DType::Bfp16, {std::ssize(weights) / 9 / depth, 3, 3, depth}, isSplit};
  return decodeBfp16Rows(foldUpsampling({"", type, {bytes.begin(), bytes.end()}}, false), depth);
}

// Each tap's 64.375 steps are rounded to 64, which would lose more than 3 in the sum of nine.
TEST(FoldUpsampling, RoundsSplitWeightsOnlyOnce) {
  const std::vector<float> weights(9 * kLanes, 64.375F);
  const auto totalOf = [&](bool isSplit) {
    const std::vector<float> folded = fold(weights, kLanes, isSplit);
    return folded[0] + folded[kLanes] + folded[2 * kLanes] + folded[3 * kLanes];
  };
  EXPECT_EQ(totalOf(false), 9 * 64);
  EXPECT_NEAR(totalOf(true), 9 * 64.375, 0.5);
}

// Small whole weights have exact sums, so each folded tap must equal what the plain convolution of
// the doubled image makes of one lit pixel.
TEST(FoldUpsampling, GivesEachPixelTheTapsThatLandOnIt) {
  constexpr int64_t kOutputs = 3, kDepth = 2 * kLanes;
  std::mt19937 random(1);
  std::vector<float> weights(kOutputs * 9 * kDepth);
  for (float &weight : weights)
    weight = static_cast<float>(random() % 31) - 15;

  std::vector<float> expected(4 * kOutputs * 4 * kDepth);
  for (int64_t index = 0; index < std::ssize(weights); ++index) {
    const int64_t output = index / (9 * kDepth), tap = index / kDepth % 9;
    // Pixel (1, 1) of the small image is pixels 2 and 3 of the large one, both ways. The folded
    // taps of an even pixel start at small pixel 0, and those of an odd one at 1.
    for (const int64_t y : {2, 3}) {
      for (const int64_t x : {2, 3}) {
        const int64_t row = (y + tap / 3 - 1) / 2 - y % 2, column = (x + tap % 3 - 1) / 2 - x % 2;
        const int64_t corner = 2 * (y % 2) + x % 2;
        expected[((corner * kOutputs + output) * 4 + 2 * row + column) * kDepth + index % kDepth] +=
            weights[index];
      }
    }
  }
  EXPECT_EQ(fold(weights, kDepth), expected);
}

TEST(FoldUpsampling, CarriesEachRoundingErrorIntoTheNextTap) {
  // Lane 0 is 64 in every tap, so a sum of four taps has steps of 4, and a sum of two steps of 2.
  std::vector<float> weights(9 * kLanes);
  for (int tap = 0; tap < 9; ++tap) {
    weights[tap * kLanes] = 64;
    weights[tap * kLanes + 1] = std::array{1, 2, 3, 3, 1, 2, 1, 1, 3}[tap];
  }
  const std::vector<float> folded = fold(weights, kLanes);
  const auto tapsOf = [&](int corner) {
    const float *first = &folded[4 * corner * kLanes + 1];
    return std::array{first[0], first[kLanes], first[2 * kLanes], first[3 * kLanes]};
  };
  // The sums are 1, 5, 4, 7. From the last: 7 -> 8, 4 - 1 -> 4, 5 - 1 -> 4, 1 + 0 -> 1.
  EXPECT_THAT(tapsOf(0), ElementsAre(1, 4, 4, 8));
  // The sums are 3, 3, 6, 5. From the third: 6 -> 8, 5 - 2 -> 4, 3 - 1 -> 2, 3 + 0 -> 3.
  EXPECT_THAT(tapsOf(1), ElementsAre(2, 3, 8, 4));
  // The sums are 4, 8, 1, 4, and all exact.
  EXPECT_THAT(tapsOf(2), ElementsAre(4, 8, 1, 4));
  // The sums are 7, 5, 2, 3. From the first: 7 -> 8, 5 - 1 -> 4, 2 + 0 -> 2, 3 + 0 -> 3.
  EXPECT_THAT(tapsOf(3), ElementsAre(8, 4, 2, 3));
}

TEST(FoldUpsampling, KeepsTheSumOfTheTapsToOneRounding) {
  constexpr int64_t kDepth = 50 * kLanes;
  std::mt19937 random(2);
  std::vector<float> weights(9 * kDepth);
  for (float &weight : weights)
    weight = static_cast<float>(random() % 40) + 80;
  const std::vector<float> folded = fold(weights, kDepth);
  // The single tap that is rounded last has whole steps, so here it takes up all of the error.
  for (int64_t lane = 0; lane < kDepth; ++lane) {
    const auto sum = [&](const std::vector<float> &taps, int first, int count) {
      float total = 0;
      for (int tap = first; tap < first + count; ++tap)
        total += taps[tap * kDepth + lane];
      return total;
    };
    for (int corner = 0; corner < 4; ++corner)
      ASSERT_EQ(sum(folded, 4 * corner, 4), sum(weights, 0, 9)) << lane << ", corner " << corner;
  }
}

} // namespace
} // namespace npuvae::tile
