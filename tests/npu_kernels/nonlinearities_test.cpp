// The polynomial kernels against the C library in double precision, for every BF16 input.
#include "tests/npu_kernels/core_test.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

namespace npuvae::test {
namespace {

constexpr double kClaimedUlps = 2;
/// Results this small may be flushed to zero, or stop decaying.
constexpr double kNegligible = 0x1p-100;

class Nonlinearity : public CoreTest {
protected:
  /// `kernel` changes the piece in buffer 0. An ulp is BF16's, at the exact result.
  void expectAccurateUpTo(float highestInput, const std::function<void()> &kernel,
                          const std::function<double(double)> &exact) {
    roundToNearestEven();
    double worstUlps = 0;
    float worstInput = 0;
    for (int first = 0; first < 1 << 16; first += kPieceValues) {
      Piece inputs{};
      inputs.fill(Bf16::from(std::min(highestInput, 0.0F)));
      for (int i = 0; i < kPieceValues; ++i)
        if (const Bf16 x{static_cast<uint16_t>(first + i)};
            std::isfinite(x.toFloat()) && x.toFloat() <= highestInput)
          inputs[i] = x;
      write(buffer(0), inputs);
      kernel();
      const auto results = read<Piece>(buffer(0));
      for (int i = 0; i < kPieceValues; ++i) {
        const double expected = exact(inputs[i].toFloat());
        const double error = std::abs(results[i].toFloat() - expected);
        ASSERT_FALSE(std::isnan(error)) << "at " << inputs[i].toFloat();
        if (error <= kNegligible)
          continue;
        const double ulps = error / std::exp2(std::logb(expected) - 7);
        if (ulps > worstUlps) {
          worstUlps = ulps;
          worstInput = inputs[i].toFloat();
        }
      }
    }
    EXPECT_LE(worstUlps, kClaimedUlps) << "at " << worstInput;
    RecordProperty("worst_ulps", std::to_string(worstUlps));
  }
};

TEST_F(Nonlinearity, SiluIsWithinTwoUlps) {
  expectAccurateUpTo(
      INFINITY, [] { core::kernels::silu(buffer(0), 0); },
      [](double x) { return x / (1 + std::exp(-x)); });
}

TEST_F(Nonlinearity, TanhIsWithinTwoUlps) {
  expectAccurateUpTo(
      INFINITY, [] { core::kernels::saturate(buffer(0), static_cast<int32_t>(core::Curve::Tanh)); },
      [](double x) { return std::tanh(x); });
}

TEST_F(Nonlinearity, HardSwishIsWithinTwoUlps) {
  expectAccurateUpTo(
      INFINITY, [] { core::kernels::hardSwish(buffer(0)); },
      [](double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); });
}

TEST_F(Nonlinearity, ReciprocalIsWithinTwoUlps) {
  constexpr float kLeast = 0x1p-126F;
  for (const auto [low, high] : {std::array{kLeast, INFINITY}, std::array{-INFINITY, -kLeast}})
    expectAccurateUpTo(
        INFINITY,
        [&] {
          core::kernels::clip(buffer(0), Bf16::from(low).bits, Bf16::from(high).bits);
          core::kernels::reciprocal(buffer(0));
        },
        [&](double x) { return 1 / std::clamp<double>(x, low, high); });
}

TEST_F(Nonlinearity, ZeroAndInfinityAreEachOthersReciprocals) {
  roundToNearestEven();
  write(buffer(0),
        Piece{Bf16::from(0.0F), Bf16::from(-0.0F), Bf16::from(INFINITY), Bf16::from(NAN)});
  core::kernels::reciprocal(buffer(0));
  const auto results = read<Piece>(buffer(0));
  EXPECT_EQ(results[0].toFloat(), INFINITY);
  EXPECT_EQ(results[1].toFloat(), -INFINITY);
  EXPECT_EQ(results[2].toFloat(), 0);
  EXPECT_TRUE(std::isnan(results[3].toFloat()));
}

TEST_F(Nonlinearity, EluIsWithinTwoUlps) {
  expectAccurateUpTo(
      INFINITY, [] { core::kernels::saturate(buffer(0), static_cast<int32_t>(core::Curve::Elu)); },
      [](double x) { return x < 0 ? std::expm1(x) : x; });
}

TEST_F(Nonlinearity, SigmoidIsWithinTwoUlpsFarIntoItsTail) {
  expectAccurateUpTo(
      INFINITY,
      [] { core::kernels::saturate(buffer(0), static_cast<int32_t>(core::Curve::Sigmoid)); },
      [](double x) { return 1 / (1 + std::exp(-x)); });
}

TEST_F(Nonlinearity, GeluIsWithinTwoUlps) {
  expectAccurateUpTo(
      INFINITY, [] { core::kernels::gelu(buffer(0), 0); },
      [](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; });
}

TEST_F(Nonlinearity, TheTanhFormOfGeluIsWithinTwoUlps) {
  expectAccurateUpTo(
      INFINITY, [] { core::kernels::gelu(buffer(0), 1); },
      [](double x) {
        const double inner = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
        return x / (1 + std::exp(-2 * inner));
      });
}

TEST_F(Nonlinearity, SiluWithATableIsAffineThenSilu) {
  roundToNearestEven();
  core::AffineTable table{};
  for (int channel = 0; channel < core::kPlaneChannels; ++channel) {
    const float scale = 0.37F * static_cast<float>(channel - 9);
    table.scaleHigh[channel] = Bf16::from(scale).bits;
    table.scaleLow[channel] = lowPartOf(scale).bits;
    table.shift[channel] = 1.01F - 0.1F * static_cast<float>(channel);
  }
  Piece piece{};
  for (int i = 0; i < kPieceValues; ++i)
    piece[i] = Bf16::from(std::sin(static_cast<float>(i)));
  write(buffer(0), piece);
  write(buffer(1), piece);
  write(buffer(2), table);
  core::kernels::silu(buffer(0), buffer(2));
  core::kernels::affine(buffer(1), buffer(2));
  core::kernels::silu(buffer(1), 0);
  EXPECT_EQ(read<Piece>(buffer(0)), read<Piece>(buffer(1)));
}

// Unless the reference is 0, the difference from it has more bits than BF16 holds.
TEST_F(Nonlinearity, ExpIsWithinTwoUlpsUpTo16AboveAnyReference) {
  for (const float reference : {0.0F, 0.3F, 21.63F, -100.51F}) {
    SCOPED_TRACE(reference);
    expectAccurateUpTo(
        reference + 16,
        [=] {
          core::kernels::fill(buffer(1), sizeof(core::SoftmaxState),
                              std::bit_cast<int32_t>(reference));
          core::kernels::fill(buffer(2), core::kSumsPieceBytes, 0);
          core::kernels::addScores(buffer(2), buffer(0));
          core::kernels::exponentiate(buffer(0), buffer(2), buffer(1));
        },
        [=](double x) { return std::exp(x - reference); });
  }
}

} // namespace
} // namespace npuvae::test
