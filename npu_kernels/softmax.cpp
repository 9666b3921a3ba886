// A running softmax. A pixel's reference is one of its scores, and rises only when a later one lies
// far above it. Sums have the range for that, and so they are seldom rescaled.
#include "npu_kernels/exponential.h"

#include <cstddef>

namespace npuvae::core::kernels {
namespace {

/// A score may lie this far above its reference, and counts down to this far below.
constexpr float kHeadroom = 16.0F;
constexpr float kDepth = 71.0F;
/// With it, that range times log2(e) lies between 128 and 255.
constexpr float kExponentOffset = 231.0F;

constexpr int32_t kToTotals = offsetof(SoftmaxState, totals);

struct ExpConstants {
  Floats power0, power1, power2, wideOffset;
  Pixel power3, offset;
};

/// How far each score of a row of bricks lies above its reference, at most over the row. It is
/// always above zero.
Pixel highestAbove(const Sums &references, Pointer row, int32_t pieces) {
  Pixel highest = splat(0x1p-100F);
  platform::repeatCompactly(pieces, [&] {
    const auto above = [&](int32_t block) {
      return aie::sub(Sums(load<Floats>(row + block * kFloatsBytes)), references);
    };
    const Sums a = above(0), b = above(1), c = above(2), d = above(3);
    highest = aie::max(aie::max(aie::max(rounded(a), rounded(b)), highest),
                       aie::max(rounded(c), rounded(d)));
    row += kSumsPieceBytes;
  });
  return highest;
}

using Bits = aie::vector<int16_t, kPlaneChannels>;

/// Gives all of a pixel's lanes in a brick the highest of them. Values above zero compare as their
/// bits do.
Bits highestOfEachPixel(Bits brick) {
  const auto halve = [&] {
    const auto [even, odd] = aie::interleave_unzip(brick, brick, 1);
    brick = aie::max(even, odd);
  };
  const auto repeatLanes = [&] { brick = aie::interleave_zip(brick, brick, 1).first; };
  halve(), halve(), halve();
  repeatLanes(), repeatLanes(), repeatLanes();
  return brick;
}

/// Multiplies a row's totals and sums by exp(-rise).
void shrink(Address totals, Address sums, int32_t pieces, const Pixel &rise) {
  const Pixel fall = aie::min(rise, splat(kDepth)), offset = splat(kExponentOffset);
  const SplitExponent t(
      aie::msc(aie::msc(Sums(offset), fall, splat(kLog2EHigh)), fall, splat(kLog2ELow)), offset);
  const Floats factor = widened(t.power(
      splatFloats(kPowerQuadratic[0]), splatFloats(kPowerQuadratic[1]), splat(kPowerQuadratic[2])));
  const Floats zero = splatFloats(0);
  Address at = totals;
  uint32_t brick = 0;
  platform::repeatCompactly(1 + pieces * kPlaneBlocks, [&] {
    auto &values = platform::objectAt<Floats>(at);
    multiplyAdd(values, values, factor, zero);
    at = sums + brick / kPlaneBlocks * kSumsPieceBytes + brick % kPlaneBlocks * kFloatsBytes;
    ++brick;
  });
}

} // namespace

void addScores(Address scores, Address bricks) {
  Pointer at = pointerTo(scores), addend = pointerTo(bricks);
  platform::repeatCompactly(kPiecePixels, [&] {
    storeNext(at, aie::add(Sums(load<Floats>(at)), loadNext<Pixel>(addend)).to_vector<float>());
  });
}

// As BF16 values, a brick of scores is two vectors of two pixels, with two lanes for each channel.
void hideScores(Address scores, int32_t channels) {
  const Pixel lowest = splatBits(kLowestScore);
  Pointer at = pointerTo(scores);
  uint32_t half = 0;
  platform::repeatCompactly(2 * kPiecePixels, [&] {
    const int32_t block = half++ / 2 % kPlaneBlocks;
    const uint32_t real = lowBits(2 * (channels - block * kBlockChannels));
    storeNext(at, aie::select(lowest, load<Pixel>(at), Lanes::from_uint32(real << 16 | real)));
  });
}

// The vector unit cannot compare fp32 values. So a reference rises by the BF16 value just below its
// distance from the peak, which gains 7 bits each time and never overshoots.
void raiseReferences(Address state, Address scores, int32_t pieces, Address sums,
                     int32_t sumPieces) {
  // A row needs at most 20 rounds. The limit keeps a core's coarser sums from ever hanging it.
  constexpr int32_t kMostRounds = 32;
  int32_t rounds = 0;
  const Address end = state + kToTotals;
  do {
    const Sums references(load<Floats>(state));
    const Pixel highest = highestAbove(references, pointerTo(scores), pieces);
    if (aie::lt(splat(kHeadroom), highest).empty() || ++rounds == kMostRounds) {
      rounds = 0;
      state += kFloatsBytes;
      scores += kBrickRowBytes;
      sums += kBrickRowBytes;
      continue;
    }
    const Bits peak = highestOfEachPixel(highest.cast_to<int16_t>());
    const Pixel rise = aie::sub(peak, splatBits(1).cast_to<int16_t>()).cast_to<bfloat16>();
    store(state, aie::add(references, rise).to_vector<float>());
    shrink(state + kToTotals, sums, sumPieces, rise);
  } while (state != end);
}

void exponentiate(Address bricks, Address scores, Address state) {
  using C = ExpConstants;
  platform::Frame<C> frame;
  const Constants<C> c{frame.pointer()};
  c.set(&C::power0, splatFloats(kPowerCubic[0]));
  c.set(&C::power1, splatFloats(kPowerCubic[1]));
  c.set(&C::power2, splatFloats(kPowerCubic[2]));
  c.set(&C::power3, splat(kPowerCubic[3]));
  c.set(&C::wideOffset, widened(splat(kExponentOffset)));
  c.set(&C::offset, splat(kExponentOffset));
  const Pixel log2EHigh = splat(kLog2EHigh), log2ELow = splat(kLog2ELow);
  const Pixel zero = splat(0.0F), lowest = splat(-kDepth);
  // A row of bricks has one brick of references.
  dims_3d_t toReference(kPlaneBlocks - 1, 0, 0, 0, kFloatsBytes);
  platform::repeatPipelined<kPiecePixels>(
      {pointerTo(bricks), pointerTo(scores), pointerTo(state), c.pointer},
      [](LoopPointers &at, const Pixel &log2EHigh, const Pixel &log2ELow, const Pixel &zero,
         const Pixel &lowest, dims_3d_t &toReference) {
        const Constants<C> c{at.constants};
        const Sums above = aie::sub(Sums(loadNext<Floats>(at.from)), Sums(load<Floats>(at.other)));
        at.other = add_3d_byte(at.other, toReference);
        const Pixel high = rounded(above);
        const Sums ofHigh =
            aie::mac(aie::mac(Sums(c[&C::wideOffset]), high, log2EHigh), high, log2ELow);
        const SplitExponent t(aie::mac(ofHigh, restOf(above, high), log2EHigh), c[&C::offset]);
        const Pixel power =
            t.power(c[&C::power0], c[&C::power1], t.plusTimes(c[&C::power2], c[&C::power3]));
        storeNext(at.to, aie::select(power, zero, aie::lt(high, lowest)));
      },
      log2EHigh, log2ELow, zero, lowest, toReference);
}

void addTotals(Address state, Address bricks) {
  Pointer total = pointerTo(state + kToTotals), addend = pointerTo(bricks);
  const Pixel one = splat(1.0F);
  platform::repeatCompactly(kBrickRows, [&] {
    const auto plusNext = [&](const Sums &sums) {
      return aie::mac(sums, loadNext<Pixel>(addend), one);
    };
    storeNext(total,
              plusNext(plusNext(plusNext(plusNext(Sums(load<Floats>(total)))))).to_vector<float>());
  });
}

// A pixel's factor is the high half of its reciprocal, then the low half.
void invertTotals(Address factors, Address state) {
  Pointer factor = pointerTo(factors), total = pointerTo(state + kToTotals);
  platform::repeatCompactly(kPiecePixels, [&] {
    const Sums reciprocal =
        splatSums(aie::inv(aie::reduce_add(loadNext<aie::vector<float, kBlockChannels>>(total))));
    const Pixel high = rounded(reciprocal);
    storeNext(factor, high);
    storeNext(factor, restOf(reciprocal, high));
  });
}

void scalePixels(Address piece, Address factors) {
  Pointer factor = pointerTo(factors);
  updatePixelsCompactly(piece, [&](const Pixel &x) {
    const auto high = loadNext<Pixel>(factor);
    return rounded(aie::mac(aie::mul(x, high), x, loadNext<Pixel>(factor)));
  });
}

} // namespace npuvae::core::kernels
