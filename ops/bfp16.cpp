#include "ops/bfp16.h"

#include "support/integer_math.h"

#include <algorithm>
#include <bit>
#include <functional>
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

/// Rounding weights is most of a compile, so the usual case has no branches, and vectorises. A
/// float holds the scale, and a subnormal rounds to 0, from this exponent up.
constexpr int kLeastUsualExponent = 16;

std::array<int, kValues> roundAll(std::span<const float, kValues> values, int exponent) {
  constexpr float kShiftOutFraction = 0x1.8p23F;
  const auto scale = std::bit_cast<float>((Bfp16Block::kBias - exponent + 127) << 23);
  std::array<int, kValues> mantissas{};
  for (int i = 0; i < kValues; ++i)
    mantissas[i] = std::bit_cast<int>(values[i] * scale + kShiftOutFraction) -
                   std::bit_cast<int>(kShiftOutFraction);
  return mantissas;
}

} // namespace

Bfp16Block Bfp16Block::encode(std::span<const float, kValues> values, Rounding rounding) {
  int exponent = 0;
  for (const float value : values)
    exponent = std::max(exponent, exponentField(value));
  // Padding is all zeros, and so is what the cycle model counts kernels on.
  if (exponent == 0)
    return {};

  if (rounding == Rounding::NearestEven && exponent >= kLeastUsualExponent &&
      exponent < kNotFinite) {
    const std::array<int, kValues> mantissas = roundAll(values, exponent);
    Bfp16Block block{static_cast<uint8_t>(exponent), {}};
    std::ranges::copy(mantissas, block.mantissas.begin());
    if (std::ranges::max(mantissas) <= std::numeric_limits<int8_t>::max())
      return block;
  }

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

void Bfp16Block::decode(std::span<float, kValues> values) const {
  const double scale = exponent == kNotFinite ? std::numeric_limits<double>::quiet_NaN()
                                              : powerOfTwo(exponent - kBias);
  for (int i = 0; i < kValues; ++i)
    values[i] = static_cast<float>(mantissas[i] * scale);
}

std::vector<Bfp16Block> encodeBfp16Rows(std::span<const float> values, int64_t rowLength) {
  const int64_t rows = std::ssize(values) / rowLength;
  std::vector<Bfp16Block> blocks;
  blocks.reserve(rows * ceilDiv(rowLength, kValues));
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t first = 0; first < rowLength; first += kValues) {
      std::array<float, kValues> block{};
      std::copy_n(&values[row * rowLength + first], std::min<int64_t>(kValues, rowLength - first),
                  block.begin());
      blocks.push_back(Bfp16Block::encode(block));
    }
  }
  return blocks;
}

std::vector<Bfp16Block> encodeSplitBfp16Rows(std::span<const float> values, int64_t rowLength) {
  std::vector<Bfp16Block> blocks = encodeBfp16Rows(values, rowLength);
  std::vector<float> left = decodeBfp16Rows(blocks, rowLength);
  std::ranges::transform(values, left, left.begin(), std::minus());
  const std::vector<Bfp16Block> low = encodeBfp16Rows(left, rowLength);
  blocks.insert(blocks.end(), low.begin(), low.end());
  return blocks;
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
