#include "ops/bfp16.h"

#include "support/integer_math.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

namespace npuvae {
namespace {

constexpr int kValues = Bfp16Block::kValues;

int exponentField(float value) {
  return static_cast<int>(std::bit_cast<uint32_t>(value) >> 23 & 0xFF);
}

/// A double holds every power of two that a block needs, and each product with it exactly.
double powerOfTwo(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

int roundToInteger(double value, Rounding rounding) {
  if (rounding == Rounding::NearestEven) {
    constexpr double kShiftOutFraction = 0x1.8p52;
    return static_cast<int>(value + kShiftOutFraction - kShiftOutFraction);
  }
  const int truncated = static_cast<int>(value);
  return rounding == Rounding::Floor && value < truncated ? truncated - 1 : truncated;
}

/// Half a block, as the vectors that every processor has.
using FloatQuad = float __attribute__((vector_size(16)));
using IntQuad = int32_t __attribute__((vector_size(16)));
using BlockValues = std::array<FloatQuad, 2>;

/// Rounding weights is most of a compile, so the usual case is vectorised. In this range of
/// exponents a float holds the scale and every product, and a subnormal rounds to 0.
constexpr int kLeastUsualExponent = 16;
constexpr int kMostUsualExponent = 253;

FloatQuad larger(FloatQuad left, FloatQuad right) {
  return left > right ? left : right;
}

float largestOf(FloatQuad left, FloatQuad right) {
  FloatQuad most = larger(left, right);
  most = larger(most, __builtin_shufflevector(most, most, 2, 3, 0, 1));
  return larger(most, __builtin_shufflevector(most, most, 1, 0, 3, 2))[0];
}

float floatPowerOfTwo(int exponent) {
  return std::bit_cast<float>((exponent + 127) << 23);
}

/// Rounds to nearest even, and leaves in the values what that rounds away. False, with nothing
/// changed, for an unusual exponent or a mantissa that rounds to +128.
[[gnu::always_inline]] inline bool takeUsualBlock(BlockValues &values, Bfp16Block &block) {
  const auto powersOf = [](FloatQuad quad) {
    return std::bit_cast<FloatQuad>(std::bit_cast<IntQuad>(quad) & 0x7F800000);
  };
  const int exponent = exponentField(largestOf(powersOf(values[0]), powersOf(values[1])));
  if (exponent < kLeastUsualExponent || exponent > kMostUsualExponent)
    return false;
  // The sum has the rounded mantissa in its lowest byte.
  constexpr float kShiftOutFraction = 0x1.8p23F;
  const float scale = floatPowerOfTwo(Bfp16Block::kBias - exponent);
  const BlockValues sums = {values[0] * scale + kShiftOutFraction,
                            values[1] * scale + kShiftOutFraction};
  if (largestOf(sums[0], sums[1]) > kShiftOutFraction + std::numeric_limits<int8_t>::max())
    return false;

  using Words = int32_t __attribute__((vector_size(32)));
  using Mantissas = int8_t __attribute__((vector_size(8)));
  const Words words = __builtin_shufflevector(
      std::bit_cast<IntQuad>(sums[0]), std::bit_cast<IntQuad>(sums[1]), 0, 1, 2, 3, 4, 5, 6, 7);
  const auto mantissas = __builtin_convertvector(words, Mantissas);
  block.exponent = static_cast<uint8_t>(exponent);
  std::memcpy(block.mantissas.data(), &mantissas, sizeof mantissas);
  const float unit = floatPowerOfTwo(exponent - Bfp16Block::kBias);
  values[0] -= (sums[0] - kShiftOutFraction) * unit;
  values[1] -= (sums[1] - kShiftOutFraction) * unit;
  return true;
}

/// The same for any values.
[[gnu::always_inline]] inline void takeBlock(BlockValues &values, Bfp16Block &block) {
  if (takeUsualBlock(values, block)) [[likely]]
    return;
  auto floats = std::bit_cast<std::array<float, kValues>>(values);
  block = Bfp16Block::encode(floats);
  block.decode(floats);
  values[0] -= std::bit_cast<BlockValues>(floats)[0];
  values[1] -= std::bit_cast<BlockValues>(floats)[1];
}

BlockValues gatherBlock(const float *first, int64_t stride, int64_t count) {
  if (count >= kValues) [[likely]]
    return {FloatQuad{first[0], first[stride], first[2 * stride], first[3 * stride]},
            FloatQuad{first[4 * stride], first[5 * stride], first[6 * stride], first[7 * stride]}};
  std::array<float, kValues> values{};
  for (int64_t index = 0; index < count; ++index)
    values[index] = first[index * stride];
  return std::bit_cast<BlockValues>(values);
}

StridedRows consecutiveRows(std::span<const float> values, int64_t rowLength) {
  return {std::ssize(values) / rowLength, rowLength, 1,
          [=](int64_t row) { return &values[row * rowLength]; }};
}

} // namespace

Bfp16Block Bfp16Block::encode(std::span<const float, kValues> values, Rounding rounding) {
  if (rounding == Rounding::NearestEven) {
    BlockValues quads = gatherBlock(values.data(), 1, kValues);
    if (Bfp16Block block; takeUsualBlock(quads, block))
      return block;
  }

  int exponent = 0;
  for (const float value : values)
    exponent = std::max(exponent, exponentField(value));
  // Padding is all zeros, and so is what the cycle model counts kernels on.
  if (exponent == 0)
    return {};

  for (; exponent < kNotFinite; ++exponent) {
    const double scale = powerOfTwo(kBias - exponent);
    Bfp16Block block{static_cast<uint8_t>(exponent), {}};
    bool carried = false;
    for (int i = 0; i < kValues; ++i) {
      const float normal = exponentField(values[i]) == 0 ? 0.0F : values[i];
      const int mantissa = roundToInteger(normal * scale, rounding);
      carried |= mantissa > std::numeric_limits<int8_t>::max();
      block.mantissas[i] = static_cast<int8_t>(mantissa);
    }
    if (!carried)
      return block;
  }
  return {kNotFinite, {}};
}

void Bfp16Block::takeFrom(std::span<float, kValues> values) {
  BlockValues quads = gatherBlock(values.data(), 1, kValues);
  takeBlock(quads, *this);
  std::memcpy(values.data(), quads.data(), sizeof quads);
}

void Bfp16Block::decode(std::span<float, kValues> values) const {
  if (exponent >= kLeastUsualExponent && exponent <= kMostUsualExponent) {
    const float unit = floatPowerOfTwo(exponent - kBias);
    std::ranges::transform(std::array(mantissas), values.begin(),
                           [&](int8_t mantissa) { return static_cast<float>(mantissa) * unit; });
    return;
  }
  const double scale = exponent == kNotFinite ? std::numeric_limits<double>::quiet_NaN()
                                              : powerOfTwo(exponent - kBias);
  for (int i = 0; i < kValues; ++i)
    values[i] = static_cast<float>(mantissas[i] * scale);
}

std::vector<Bfp16Block> encodeBfp16(const StridedRows &rows, bool isSplit) {
  const int64_t length = rows.length, stride = rows.stride;
  const int64_t perPart = rows.count * ceilDiv(length, kValues);
  std::vector<Bfp16Block> blocks(isSplit ? 2 * perPart : perPart);
  Bfp16Block *next = blocks.data();
  for (int64_t row = 0; row < rows.count; ++row) {
    const float *first = rows.firstOf(row);
    for (int64_t column = 0; column < length; column += kValues, ++next) {
      BlockValues values = gatherBlock(first + column * stride, stride, length - column);
      takeBlock(values, *next);
      if (isSplit)
        takeBlock(values, next[perPart]);
    }
  }
  return blocks;
}

std::vector<Bfp16Block> encodeBfp16Rows(std::span<const float> values, int64_t rowLength) {
  return encodeBfp16(consecutiveRows(values, rowLength), false);
}

std::vector<Bfp16Block> encodeSplitBfp16Rows(std::span<const float> values, int64_t rowLength) {
  return encodeBfp16(consecutiveRows(values, rowLength), true);
}

std::vector<float> decodeBfp16Rows(std::span<const Bfp16Block> blocks, int64_t rowLength) {
  const int64_t blocksPerRow = ceilDiv(rowLength, kValues);
  std::vector<float> values(std::ssize(blocks) / blocksPerRow * rowLength);
  for (int64_t index = 0; index < std::ssize(blocks); ++index) {
    std::array<float, kValues> block{};
    blocks[index].decode(block);
    const int64_t first = index % blocksPerRow * kValues;
    std::copy_n(block.begin(), std::min<int64_t>(kValues, rowLength - first),
                &values[index / blocksPerRow * rowLength + first]);
  }
  return values;
}

} // namespace npuvae
