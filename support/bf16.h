#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

namespace npuvae {

/// The upper half of an IEEE float: 8 exponent bits and 8 significant bits.
struct Bf16 {
  uint16_t bits;

  /// Rounds to nearest, ties to even.
  static constexpr Bf16 from(float value) {
    const auto word = std::bit_cast<uint32_t>(value);
    const bool isNan = (word & 0x7FFFFFFFU) > 0x7F800000U;
    const uint32_t rounded = isNan ? word | 0x00400000U : word + 0x7FFFU + (word >> 16 & 1U);
    return {static_cast<uint16_t>(rounded >> 16)};
  }

  constexpr float toFloat() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

  friend constexpr bool operator==(Bf16, Bf16) = default;
};

constexpr float roundToBf16(float value) {
  return Bf16::from(value).toFloat();
}

/// What rounding to BF16 leaves of a value, itself rounded.
constexpr Bf16 lowPartOf(float value) {
  return Bf16::from(value - roundToBf16(value));
}

/// Each value rounded and then, for two parts, each value's low part.
inline std::vector<Bf16> toBf16Parts(std::span<const float> values, int64_t parts = 1) {
  std::vector<Bf16> result(values.size() * parts);
  const auto lows = std::ranges::transform(values, result.begin(), Bf16::from).out;
  if (parts == 2)
    std::ranges::transform(values, lows, lowPartOf);
  return result;
}

} // namespace npuvae
