// The norm over each pixel's channels. A piece's 32 pixels are the lanes of one vector while their
// factors are worked out, since the scalar unit would take 30 cycles for each root.
#include "npu_kernels/lanes.h"

#include <cstddef>

namespace npuvae::core::kernels {
namespace {

constexpr int32_t kToSums = offsetof(PixelMoments, sums);

/// y = x * (high + low) + shift, with a lane for each pixel.
struct Factors {
  Pixel high;
  Pixel low;
  Floats shift;
};

/// What sumLanes leaves in the place of PixelMoments.
struct Totals {
  Floats squares;
  Floats sums;
};

/// Adds up each pixel's 8 lanes, neighbour to neighbour.
void sumLanes(Address moments) {
  int32_t vectors = kBrickRows;
  do {
    Pointer to = pointerTo(moments), from = to;
    platform::repeatCompactly(vectors, [&] {
      const auto front = loadNext<Floats>(from);
      const auto [even, odd] = aie::interleave_unzip(front, loadNext<Floats>(from), 1);
      storeNext(to, aie::add(even, odd));
    });
  } while ((vectors /= 2) > 1);
}

/// 1 / sqrt(high + low). Halving the bits halves the exponent, which is a guess within 5%. Three of
/// Newton's steps follow.
Sums inverseRootOf(const Pixel &high, const Pixel &low) {
  constexpr int32_t kGuessForZero = 0x5F37;
  Sums root(aie::sub(splatBits(kGuessForZero).cast_to<int16_t>(),
                     aie::downshift(high.cast_to<int16_t>(), 1))
                .cast_to<bfloat16>());
  platform::repeatCompactly(3, [&] {
    const Pixel guess = rounded(root);
    const Sums product = aie::mac(aie::mul(high, guess), low, guess);
    const Pixel front = rounded(product);
    const Pixel residual =
        rounded(aie::msc(aie::msc(splatSums(1.0F), front, guess), restOf(product, front), guess));
    root = aie::mac(Sums(guess), residual, rounded(aie::mul(guess, splat(0.5F))));
  });
  return root;
}

} // namespace

// The pieces arrive more slowly than even a compact loop takes them.
void addPixelMoments(Address moments, Address kept, Address piece) {
  const Pixel one = splat(1.0F);
  Pointer to = pointerTo(kept), from = pointerTo(piece), row = pointerTo(moments);
  platform::repeatCompactly(kBrickRows, [&] {
    Sums squares(load<Floats>(row)), sums(load<Floats>(row + kToSums));
    const Pixel pixels[] = {loadNext<Pixel>(from), loadNext<Pixel>(from), loadNext<Pixel>(from),
                            loadNext<Pixel>(from)};
    useRegrouped([&](int32_t pixel) { return pixels[pixel]; },
                 [&](const Pixel &brick) {
                   squares = aie::mac(squares, brick, brick);
                   sums = aie::mac(sums, brick, one);
                 });
    storeNext(to, pixels[0]);
    storeNext(to, pixels[1]);
    storeNext(to, pixels[2]);
    storeNext(to, pixels[3]);
    store(row + kToSums, sums.to_vector<float>());
    storeNext(row, squares.to_vector<float>());
  });
}

void pixelFactors(Address moments, int32_t share, int32_t epsilon, int32_t centers) {
  sumLanes(moments);
  auto &[variance, mean] = platform::objectAt<Totals>(moments);
  const Floats zero = splatFloats(0), perChannel = splatFloatBits(share),
               least = splatFloatBits(epsilon);
  Floats minusMean = zero;
  multiplyAdd(variance, variance, perChannel, least);
  if (centers != 0) {
    multiplyAdd(mean, mean, perChannel, zero);
    minusMean = aie::sub(zero, mean);
    multiplyAdd(variance, mean, minusMean, variance);
  }
  // Where a pixel's channels are all alike, rounding may have taken the variance below zero.
  const Pixel front = rounded(variance), floor = rounded(least);
  const Lanes isTooLow = aie::lt(front, floor);
  const Sums root =
      inverseRootOf(aie::select(front, floor, isTooLow),
                    aie::select(restOf(Sums(variance), front), splat(0.0F), isTooLow));

  auto &factors = platform::objectAt<Factors>(moments);
  factors.high = rounded(root);
  factors.low = restOf(root, factors.high);
  factors.shift = zero;
  // The shift uses the factor as it was rounded, so that the mean cancels.
  if (centers != 0)
    multiplyAdd(factors.shift, minusMean,
                aie::add(Sums(factors.high), factors.low).to_vector<float>(), zero);
}

void normalizePixels(Address to, Address piece, Address factors) {
  platform::repeatPipelined<kPiecePixels>(
      {pointerTo(to), pointerTo(piece), pointerTo(factors),
       pointerTo(factors + offsetof(Factors, shift))},
      [](LoopPointers &at) {
        const auto *parts = reinterpret_cast<const bfloat16 *>(at.other);
        const Pixel high = aie::broadcast<bfloat16, kPlaneChannels>(parts[0]);
        const Pixel low = aie::broadcast<bfloat16, kPlaneChannels>(parts[kPiecePixels]);
        const Sums shift = splatSums(*reinterpret_cast<const float *>(at.constants));
        at.other += sizeof(bfloat16);
        at.constants += sizeof(float);
        const auto x = loadNext<Pixel>(at.from);
        storeNext(at.to, rounded(aie::mac(aie::mac(shift, x, high), x, low)));
      });
}

} // namespace npuvae::core::kernels
