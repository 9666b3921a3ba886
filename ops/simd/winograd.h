// The transforms of Winograd's F(6x6, 3x3), at the points 0, 1, -1, 2, -2, 1/2, -1/2 and infinity.
// A 6x6 tile of results then takes 64 products per pair of channels, in place of 324.
#pragma once

#include "ops/bfp16.h"
#include "ops/simd/matmul.h"

namespace npuvae::cpu::winograd {

constexpr int kTile = 6;
constexpr int kKernel = 3;
constexpr int kTaps = kKernel * kKernel;
/// The side of the input that a tile depends on.
constexpr int kWindow = kTile + kKernel - 1;
constexpr int kPoints = kWindow * kWindow;

/// Repeating each pixel multiplies a row's polynomial by 1 + z, which is zero at the point -1.
constexpr bool vanishesWhenUpsampled(int point) {
  constexpr int kMinusOne = 2;
  return point / kWindow == kMinusOne || point % kWindow == kMinusOne;
}

/// Floats from one point's packed filter matrix to the next. The extra line spreads cache sets.
inline int64_t filterStride(const PackedShape &shape) {
  return shape.size() + kLine;
}

/// The BFP16 blocks of a line of outputs, for one tap. As BF16 they would be nearly twice the size.
struct BlockLine {
  std::array<uint8_t, kLine> exponents;
  std::array<std::array<int8_t, kLine>, Bfp16Block::kValues> mantissas;

  /// Where the first tap is, among lines of [out / kLine][in / 8][tap].
  static int64_t indexOf(const PackedShape &shape, int64_t out, int64_t in) {
    constexpr int kValues = Bfp16Block::kValues;
    return (out / kLine * ceilDiv(shape.depth, kValues) + in / kValues) * kTaps;
  }
  static int64_t countPerPart(const PackedShape &shape) {
    return indexOf(shape, padded(shape.columns), 0);
  }
};

/// Transforms `count` input channels from `first` on. A low part follows the high one.
void transformFilters(const BlockLine *weights, int64_t parts, const PackedShape &shape,
                      int64_t first, int64_t count, float *filters);
/// These weights are [out / kLine][in][tap][kLine].
void transformFilters(const float *weights, const PackedShape &shape, int64_t first, int64_t count,
                      float *filters);

/// Tiles side by side in an image. `pixels` is the top row; the others follow `rowStride` apart.
struct Strip {
  Rows pixels;
  int64_t rowStride;

  Rows row(int64_t y) const { return {pixels.data + y * rowStride, pixels.count, pixels.channels}; }
};

/// One matrix per point, `pointStride` apart, with a row per tile. `tiles` is the first matrix.
struct Spectra {
  Rows tiles;
  int64_t pointStride;

  Rows point(int64_t index) const {
    return {tiles.data + index * pointStride, tiles.count, tiles.channels, tiles.stride};
  }
};

/// The strip has kWindow rows.
void transformInput(const Strip &strip, const Spectra &spectra);

/// The strip has kTile rows. `bias` is a padded row.
void transformOutput(const Spectra &spectra, const float *bias, const Strip &strip);

} // namespace npuvae::cpu::winograd
