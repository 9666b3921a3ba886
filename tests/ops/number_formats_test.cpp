#include "ops/bfp16.h"
#include "support/bf16.h"

#include <gtest/gtest.h>

#include <cmath>

namespace npuvae {
namespace {

using Values = std::array<float, Bfp16Block::kValues>;
using Bytes = std::array<uint8_t, sizeof(Bfp16Block)>;

Bytes encode(const Values &values, Rounding rounding = Rounding::NearestEven) {
  return std::bit_cast<Bytes>(Bfp16Block::encode(values, rounding));
}

TEST(Bf16, RoundsTiesToEven) {
  EXPECT_EQ(roundToBf16(1 + 0x1p-8F), 1);
  EXPECT_EQ(roundToBf16(1 + 0x3p-8F), 1 + 0x1p-6F);
  EXPECT_EQ(roundToBf16(-1 - 0x1p-8F - 0x1p-20F), -1 - 0x1p-7F);
}

TEST(Bf16, KeepsNanAndOverflowsToInfinity) {
  EXPECT_TRUE(std::isnan(roundToBf16(std::bit_cast<float>(0x7F800001U))));
  EXPECT_TRUE(std::isnan(roundToBf16(std::bit_cast<float>(0xFFFFFFFFU))));
  EXPECT_EQ(roundToBf16(std::numeric_limits<float>::max()), INFINITY);
}

// The first block of a weight file that AMD publishes with DynamicDispatch.
TEST(Bfp16, ReproducesAmdsBlockInEveryRoundingMode) {
  const Values values = {-6.25, 6.5, -1.625, 5.875, -8, -5.25, -9.625, -9.75};
  const Bytes bytes = {0x82, 0xCE, 0x34, 0xF3, 0x2F, 0xC0, 0xD6, 0xB3, 0xB2};
  for (const Rounding rounding : {Rounding::Floor, Rounding::TowardZero, Rounding::NearestEven})
    EXPECT_EQ(encode(values, rounding), bytes);
  Values decoded{};
  std::bit_cast<Bfp16Block>(bytes).decode(decoded);
  EXPECT_EQ(decoded, values);
}

TEST(Bfp16, FollowsTheRoundingMode) {
  const Values values = {1, -1, 0.3F, -0.3F, 3 / 128.0F, -3 / 128.0F, 0.001F, -0.001F};
  EXPECT_EQ(encode(values, Rounding::TowardZero),
            (Bytes{0x7F, 0x40, 0xC0, 0x13, 0xED, 0x01, 0xFF, 0x00, 0x00}));
  EXPECT_EQ(encode(values, Rounding::Floor),
            (Bytes{0x7F, 0x40, 0xC0, 0x13, 0xEC, 0x01, 0xFE, 0x00, 0xFF}));
  EXPECT_EQ(encode(values), (Bytes{0x7F, 0x40, 0xC0, 0x13, 0xED, 0x02, 0xFE, 0x00, 0x00}));
}

TEST(Bfp16, RaisesTheExponentWhenAMantissaRoundsTo128) {
  const Values values = {255 / 128.0F, 1, -1, 0.5, 1 / 64.0F, 3 / 64.0F, 0, 0};
  EXPECT_EQ(encode(values, Rounding::Floor),
            (Bytes{0x7F, 0x7F, 0x40, 0xC0, 0x20, 0x01, 0x03, 0x00, 0x00}));
  EXPECT_EQ(encode(values), (Bytes{0x80, 0x40, 0x20, 0xE0, 0x10, 0x00, 0x02, 0x00, 0x00}));
}

TEST(Bfp16, KeepsAMantissaOfMinus128) {
  EXPECT_EQ(encode({-255 / 128.0F, 1}), (Bytes{0x7F, 0x80, 0x40}));
}

TEST(Bfp16, EncodesZerosAndSubnormalsAsZeroBytes) {
  EXPECT_EQ(encode({}), Bytes{});
  EXPECT_EQ(encode({0x1p-127F, -0x1p-130F}), Bytes{});
}

TEST(Bfp16, DecodesABlockWithAnInfinityAsNan) {
  Values decoded{};
  Bfp16Block::encode(Values{1, INFINITY}).decode(decoded);
  EXPECT_TRUE(std::isnan(decoded[0]));
}

TEST(Bfp16, StartsANewBlockWithEachRow) {
  const std::vector<float> rows = {1024, 1024, 1, 0.25, 0.5, 0.75};
  const std::vector<Bfp16Block> blocks = encodeBfp16Rows(rows, 3);
  EXPECT_EQ(blocks.size(), 2);
  EXPECT_EQ(decodeBfp16Rows(blocks, 3), (std::vector<float>{1024, 1024, 0, 0.25, 0.5, 0.75}));
}

} // namespace
} // namespace npuvae
