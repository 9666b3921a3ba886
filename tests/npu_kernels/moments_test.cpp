// GroupNorm's statistics, from the pixels to the table, against two passes in double precision.
#include "tests/npu_kernels/core_test.h"

#include <cmath>
#include <random>

namespace npuvae::test {
namespace {

constexpr int kChannels = core::kPlaneChannels;
constexpr float kEpsilon = 1e-6F;

class MomentKernels : public CoreTest {
protected:
  static constexpr int kCores = 3;

  /// Each channel has a slightly different mean, so that pooling them matters.
  static std::vector<Piece> randomPieces(int count, float mean, float deviation) {
    std::mt19937 random(count);
    std::normal_distribution<float> normal;
    std::vector<Piece> pieces(count);
    for (Piece &piece : pieces)
      for (int i = 0; i < kPieceValues; ++i)
        piece[i] = Bf16::from(mean + deviation * (normal(random) + i % kChannels % 3));
    return pieces;
  }

  /// Shares the pieces out as the array does: several cores gather, and one merges.
  core::AffineTable tableOf(const std::vector<Piece> &pieces, uint32_t visible, int groupChannels) {
    namespace kernels = core::kernels;
    const auto momentsOf = [](size_t piece) { return buffer(2 + piece % kCores); };
    roundToNearestEven();
    for (size_t index = 0; index < pieces.size(); ++index) {
      write(buffer(0), pieces[index]);
      kernels::mask(buffer(0), static_cast<int32_t>(visible), kChannels);
      kernels::gatherMoments(momentsOf(index), buffer(0), static_cast<int32_t>(visible));
    }
    for (int other = 1; other < kCores; ++other)
      kernels::mergeMoments(momentsOf(0), momentsOf(other));
    kernels::poolGroups(momentsOf(0), kChannels, groupChannels);

    core::NormWeights identity{};
    std::ranges::fill(identity.gamma, 1.0F);
    write(buffer(1), identity);
    kernels::normTable(buffer(0), momentsOf(0), buffer(1), std::bit_cast<int32_t>(kEpsilon));
    return read<core::AffineTable>(buffer(0));
  }

  void expectNormalises(const std::vector<Piece> &pieces, uint32_t visible, int groupChannels) {
    const core::AffineTable table = tableOf(pieces, visible, groupChannels);
    for (int channel = 0; channel < kChannels; ++channel) {
      std::vector<double> group;
      for (const Piece &piece : pieces)
        for (int i = 0; i < kPieceValues; ++i)
          if (i % kChannels / groupChannels == channel / groupChannels &&
              (visible >> i / kChannels & 1) != 0)
            group.push_back(piece[i].toFloat());
      double mean = 0, variance = 0;
      for (const double x : group)
        mean += x / std::ssize(group);
      for (const double x : group)
        variance += (x - mean) * (x - mean) / std::ssize(group);

      // The scale has 16 bits. The shift is fp32, and as large as the mean in deviations.
      const double scale = double{Bf16{table.scaleHigh[channel]}.toFloat()} +
                           Bf16{table.scaleLow[channel]}.toFloat();
      EXPECT_NEAR(scale * std::sqrt(variance + kEpsilon), 1, 0x1p-15) << "channel " << channel;
      EXPECT_NEAR(mean * scale + table.shift[channel], 0, 0x1p-21 * (1 + std::abs(mean * scale)))
          << "channel " << channel;
    }
  }
};

TEST_F(MomentKernels, NormaliseValuesNearZero) {
  expectNormalises(randomPieces(30, 0, 1), ~0U, 4);
}

// In fp32, the mean square less the squared mean would keep about 8 bits of this variance.
TEST_F(MomentKernels, KeepTheVarianceOfAMeanFarFromZero) {
  expectNormalises(randomPieces(90, -3000, 10), ~0U, 2);
}

TEST_F(MomentKernels, RecoverFromAFirstPixelThatIsAnOutlier) {
  std::vector<Piece> pieces = randomPieces(300, 1000, 4);
  std::fill_n(pieces[0].begin(), kChannels, Bf16::from(0));
  expectNormalises(pieces, ~0U, 1);
}

TEST_F(MomentKernels, GiveAConstantImageNoVariance) {
  expectNormalises(randomPieces(6, 777, 0), ~0U, 8);
}

TEST_F(MomentKernels, IgnoreHiddenPixelsAndCoresThatSawNothing) {
  constexpr uint32_t kVisible = 0x00FF0FF0;
  std::vector<Piece> pieces = randomPieces(kCores - 1, 50, 2);
  for (Piece &piece : pieces)
    for (int i = 0; i < kPieceValues; ++i)
      if ((kVisible >> i / kChannels & 1) == 0)
        piece[i] = Bf16::from(NAN);
  expectNormalises(pieces, kVisible, 16);
}

} // namespace
} // namespace npuvae::test
