#pragma once

#include <array>
#include <cstdint>
#include <functional>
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

  /// Encodes the values to nearest even, and leaves in them what that rounds away.
  void takeFrom(std::span<float, kValues> values);

  void decode(std::span<float, kValues> values) const;

  friend bool operator==(const Bfp16Block &, const Bfp16Block &) = default;
};
static_assert(sizeof(Bfp16Block) == 9);

/// Rows that need not lie in order, so that weights are encoded without being transposed first.
struct StridedRows {
  int64_t count;
  int64_t length;
  /// From one value of a row to the next.
  int64_t stride;
  std::function<const float *(int64_t row)> firstOf;
};

/// The general form of the two below.
std::vector<Bfp16Block> encodeBfp16(const StridedRows &rows, bool isSplit);

/// Encodes consecutive rows of `rowLength` values; zeros fill the last block of each row.
std::vector<Bfp16Block> encodeBfp16Rows(std::span<const float> values, int64_t rowLength);

/// The blocks of the high parts, then those of what they leave of the values.
std::vector<Bfp16Block> encodeSplitBfp16Rows(std::span<const float> values, int64_t rowLength);

/// The inverse of encodeBfp16Rows: drops the fill.
std::vector<float> decodeBfp16Rows(std::span<const Bfp16Block> blocks, int64_t rowLength);

} // namespace npuvae
