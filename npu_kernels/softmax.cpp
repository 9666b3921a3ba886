#include "npu_kernels/exponential.h"

namespace npuvae::core::kernels {

void raisePeaks(Address peaks, Address from, int32_t channels) {
  const auto real = realLanes(channels);
  Pointer source = pointerTo(from);
  updatePixelsCompactly(peaks, [&](const Pixel &peak) {
    const Pixel raised = aie::select(peak, aie::max(peak, loadNext<Pixel>(source)), real);
    return aie::broadcast<bfloat16, kPlaneChannels>(aie::reduce_max(raised));
  });
}

void exponentiate(Address piece, Address from, Address peaks, int32_t channels, Address lows,
                  int32_t lowsBound) {
  const auto real = realLanes(channels);
  const Pixel most = splatBits(lowsBound), least = splatBits(lowsBound | 0x8000);
  Pointer target = pointerTo(piece), source = pointerTo(from), peak = pointerTo(peaks),
          rest = pointerTo(lows);
  for (int32_t pixel = 0; pixel < kPiecePixels; ++pixel) {
    const Sums below = aie::add(aie::sub(Sums(loadNext<Pixel>(source)), loadNext<Pixel>(peak)),
                                aie::min(aie::max(loadNext<Pixel>(rest), least), most));
    const Pixel high = rounded(below);
    const Pixel low = rounded(aie::sub(below, high));
    const Pixel e = PowerOfTwo::of(aie::mac(inBaseTwo(high, 1.0F), low, splat(kLog2EHigh))).value();
    const auto matters = real & ~aie::lt(high, splat(-kLargestDecay));
    storeNext(target, aie::select(splat(0.0F), e, matters));
  }
}

void addTotals(Address totals, Address piece) {
  Pointer total = pointerTo(totals), addend = pointerTo(piece);
  platform::repeatCompactly(kPiecePixels, [&] {
    storeNext(total,
              aie::add(Sums(load<Floats>(total)), loadNext<Pixel>(addend)).to_vector<float>());
  });
}

// A pixel's totals become the high half of their reciprocal, then the low half.
void invertTotals(Address totals) {
  Pointer at = pointerTo(totals);
  platform::repeatCompactly(kPiecePixels, [&] {
    const Sums reciprocal = splatSums(aie::inv(aie::reduce_add(load<Floats>(at))));
    const Pixel high = rounded(reciprocal);
    storeNext(at, high);
    storeNext(at, rounded(aie::sub(reciprocal, high)));
  });
}

void scalePixels(Address piece, Address invertedTotals) {
  Pointer factors = pointerTo(invertedTotals);
  updatePixelsCompactly(piece, [&](const Pixel &x) {
    const auto high = loadNext<Pixel>(factors);
    return rounded(aie::mac(aie::mul(x, high), x, loadNext<Pixel>(factors)));
  });
}

// This keeps 16 bits of the values, which is all that two BF16 products can.
void rescale(Address values, int32_t pieces, Address factors) {
  Pointer at = pointerTo(values);
  const char *firstFactor = pointerTo(factors);
  uint32_t offset = 0;
  platform::repeatPipelined<4>(pieces * kPiecePixels, [&] {
    const auto factor = load<Pixel>(firstFactor + offset % kPieceBytes);
    offset += kPixelBytes;
    const Sums sums(load<Floats>(at));
    const Pixel high = rounded(sums);
    const Pixel low = rounded(aie::sub(sums, high));
    storeNext(at, aie::mac(aie::mul(high, factor), low, factor).to_vector<float>());
  });
}

} // namespace npuvae::core::kernels
