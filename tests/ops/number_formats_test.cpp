#include "ops/bfp16.h"
#include "support/bf16.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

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

/// By the definition, in doubles. Leaves in the values what it rounds away.
Bfp16Block takePlainly(Values &values) {
  int exponent = 0;
  for (float &value : values) {
    value = std::isnormal(value) ? value : 0;
    exponent = std::max(exponent, value == 0 ? 0 : std::ilogb(value) + 127);
  }
  const auto mantissaOf = [&](double value) {
    return std::nearbyint(std::ldexp(value, Bfp16Block::kBias - exponent));
  };
  exponent += mantissaOf(std::ranges::max(values)) > 127 ? 1 : 0;
  Bfp16Block block{static_cast<uint8_t>(exponent), {}};
  for (size_t index = 0; index < values.size(); ++index) {
    block.mantissas[index] = static_cast<int8_t>(mantissaOf(values[index]));
    values[index] -= std::ldexp(block.mantissas[index] * 1.0F, exponent - Bfp16Block::kBias);
  }
  return block;
}

TEST(Bfp16, SplitsStridedRowsAsTheDefinitionSaysAtEveryExponent) {
  constexpr int64_t kRows = 20'000, kLength = 11;
  std::mt19937 engine(0);
  std::vector<float> columns(kLength * kRows);
  for (int64_t at = 0; at < std::ssize(columns); ++at) {
    // Few bits, so that ties and carries are common.
    const int number = std::uniform_int_distribution(-1023, 1023)(engine);
    columns[at] = std::ldexp(static_cast<float>(number), at % kRows % 243 - 126);
  }
  const std::vector<Bfp16Block> blocks =
      encodeBfp16({kRows, kLength, kRows, [&](int64_t row) { return &columns[row]; }}, true);
  ASSERT_EQ(blocks.size(), 4 * kRows);
  for (int64_t index = 0; index < 2 * kRows; ++index) {
    Values values{};
    for (int64_t column = index % 2 * 8, at = 0; at < 8 && column < kLength; ++column, ++at)
      values[at] = columns[column * kRows + index / 2];
    ASSERT_EQ(blocks[index], takePlainly(values)) << index;
    ASSERT_EQ(blocks[2 * kRows + index], takePlainly(values)) << index;
  }
}

TEST(Bfp16, StartsANewBlockWithEachRow) {
  const std::vector<float> rows = {1024, 1024, 1, 0.25, 0.5, 0.75};
  const std::vector<Bfp16Block> blocks = encodeBfp16Rows(rows, 3);
  EXPECT_EQ(blocks.size(), 2);
  EXPECT_EQ(decodeBfp16Rows(blocks, 3), (std::vector<float>{1024, 1024, 0, 0.25, 0.5, 0.75}));
}

} // namespace
} // namespace npuvae
