#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace npuvae {

/// The core's rounding modes that npuvae uses or must reproduce, by their hardware numbers.
enum class Rounding : uint8_t { Floor = 0, TowardZero = 2, NearestEven = 12 };

/// Eight values under one exponent (bfp16ebs8): value = mantissa * 2^(exponent - kBias).
struct Bfp16Block {
  static constexpr int kValues = 8;
  /// fp32's bias of 127 plus 6 fraction bits.
  static constexpr int kBias = 133;
  static constexpr int kNotFinite = 255;

  uint8_t exponent;
  std::array<int8_t, kValues> mantissas;

  /// Takes the largest exponent of the inputs, and one more if a mantissa would round to +128.
  /// Subnormals flush to zero. An infinity or NaN gives exponent 255, which decodes as NaN.
  static Bfp16Block encode(std::span<const float, kValues> values,
                           Rounding rounding = Rounding::NearestEven);

  void decode(std::span<float, kValues> values) const;

  friend bool operator==(const Bfp16Block &, const Bfp16Block &) = default;
};
static_assert(sizeof(Bfp16Block) == 9);

/// Encodes consecutive rows of `rowLength` values; zeros fill the last block of each row.
std::vector<Bfp16Block> encodeBfp16Rows(std::span<const float> values, int64_t rowLength);

/// The blocks of the high parts, then those of what they leave of the values.
std::vector<Bfp16Block> encodeSplitBfp16Rows(std::span<const float> values, int64_t rowLength);

/// The inverse of encodeBfp16Rows: drops the fill.
std::vector<float> decodeBfp16Rows(std::span<const Bfp16Block> blocks, int64_t rowLength);

} // namespace npuvae
