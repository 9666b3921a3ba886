#include "npu_kernels/exponential.h"

namespace npuvae::core::kernels {
namespace {

/// Keeps 16 bits of the sums, which is all that two BF16 products can.
void rescale(Address address, const Bf16s &factors) {
  const Sums sums = loadSums(address);
  const Bf16s high = rounded(sums);
  storeSums(address, aie::mac(aie::mul(high, factors), rounded(aie::sub(sums, high)), factors));
}

} // namespace

void raisePeaks(Address peaks, Address from, int32_t channels) {
  const auto real = realLanes(channels);
  updatePairs(peaks, [&](const Bf16s &peak, int32_t offset) {
    return aie::select(peak, aie::max(peak, load<Bf16s>(from + offset)), real);
  });
}

void spreadPeaks(Address peaks) {
  for (Address pixel = peaks; pixel < peaks + kPieceBytes; pixel += kPixelBytes)
    store(pixel, aie::broadcast<bfloat16, kPlaneChannels>(aie::reduce_max(load<Pixel>(pixel))));
}

void exponentiate(Address piece, Address from, Address peaks, int32_t channels) {
  const auto real = realLanes(channels);
  for (int32_t offset = 0; offset < kPieceBytes; offset += kPairBytes) {
    const Sums below = aie::sub(Sums(load<Bf16s>(from + offset)), load<Bf16s>(peaks + offset));
    const Bf16s high = rounded(below);
    const Bf16s low = rounded(aie::sub(below, high));
    const Bf16s e = PowerOfTwo::of(aie::mac(inBaseTwo(high, 1.0F), low, splat(kLog2EHigh))).value();
    const auto matters = real & ~aie::lt(high, splat(-kLargestDecay));
    store(piece + offset, aie::select(splat(0.0F), e, matters));
  }
}

void addTotals(Address totals, Address piece) {
  for (int32_t offset = 0; offset < kPieceBytes; offset += kPairBytes)
    storeSums(totals + 2 * offset,
              aie::add(loadSums(totals + 2 * offset), load<Bf16s>(piece + offset)));
}

// A pair's totals become the high halves of its two reciprocals, then the low halves.
void invertTotals(Address totals) {
  const auto invert = [](Address pixel) {
    return aie::broadcast<float, kPlaneChannels>(aie::inv(aie::reduce_add(load<Floats>(pixel))));
  };
  for (Address pair = totals; pair < totals + kSumsPieceBytes; pair += 2 * kPairBytes) {
    const Sums reciprocals(aie::concat(invert(pair), invert(pair + kPairBytes)));
    const Bf16s high = rounded(reciprocals);
    store(pair, high);
    store(pair + kPairBytes, rounded(aie::sub(reciprocals, high)));
  }
}

void scalePixels(Address piece, Address invertedTotals) {
  updatePairs(piece, [&](const Bf16s &x, int32_t offset) {
    const Address pair = invertedTotals + 2 * offset;
    return rounded(aie::mac(aie::mul(x, load<Bf16s>(pair)), x, load<Bf16s>(pair + kPairBytes)));
  });
}

void rescaleSums(Address sums, int32_t pieces, Address factors) {
  for (int32_t group = 0; group < kPieceGroups; ++group, sums += kSumsGroupBytes) {
    const Bf16s square = loadSquare(factors + group * kGroupBytes, 0);
    for (int32_t piece = 0; piece < pieces; ++piece)
      for (int32_t block = 0; block < kPlaneBlocks; ++block)
        rescale(sums + piece * kSumsPieceBytes + block * kSumsSquareBytes, square);
  }
}

void rescaleTotals(Address totals, Address factors) {
  for (int32_t offset = 0; offset < kPieceBytes; offset += kPairBytes)
    rescale(totals + 2 * offset, load<Bf16s>(factors + offset));
}

} // namespace npuvae::core::kernels
