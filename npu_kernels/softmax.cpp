#include "npu_kernels/exponential.h"

namespace npuvae::core::kernels {

void raisePeaks(Address peaks, Address from, int32_t channels) {
  const auto real = realLanes(channels);
  updatePixelsCompactly(peaks, [&](const Pixel &peak, int32_t offset) {
    const Pixel raised = aie::select(peak, aie::max(peak, load<Pixel>(from + offset)), real);
    return aie::broadcast<bfloat16, kPlaneChannels>(aie::reduce_max(raised));
  });
}

void exponentiate(Address piece, Address from, Address peaks, int32_t channels, Address lows,
                  int32_t lowsBound) {
  const auto real = realLanes(channels);
  const Pixel most = splatBits(lowsBound), least = splatBits(lowsBound | 0x8000);
  for (int32_t offset = 0; offset < kPieceBytes; offset += kPixelBytes) {
    const Sums below =
        aie::add(aie::sub(Sums(load<Pixel>(from + offset)), load<Pixel>(peaks + offset)),
                 aie::min(aie::max(load<Pixel>(lows + offset), least), most));
    const Pixel high = rounded(below);
    const Pixel low = rounded(aie::sub(below, high));
    const Pixel e = PowerOfTwo::of(aie::mac(inBaseTwo(high, 1.0F), low, splat(kLog2EHigh))).value();
    const auto matters = real & ~aie::lt(high, splat(-kLargestDecay));
    store(piece + offset, aie::select(splat(0.0F), e, matters));
  }
}

void addTotals(Address totals, Address piece) {
  platform::repeatCompactly(kPiecePixels, [&](int32_t pixel) {
    const Address total = totals + pixel * kFloatsBytes;
    const auto addend = load<Pixel>(piece + pixel * kPixelBytes);
    store(total, aie::add(Sums(load<Floats>(total)), addend).to_vector<float>());
  });
}

// A pixel's totals become the high half of their reciprocal, then the low half.
void invertTotals(Address totals) {
  platform::repeatCompactly(kPiecePixels, [&](int32_t index) {
    const Address pixel = totals + index * kFloatsBytes;
    const Sums reciprocal = splatSums(aie::inv(aie::reduce_add(load<Floats>(pixel))));
    const Pixel high = rounded(reciprocal);
    store(pixel, high);
    store(pixel + kPixelBytes, rounded(aie::sub(reciprocal, high)));
  });
}

void scalePixels(Address piece, Address invertedTotals) {
  updatePixelsCompactly(piece, [&](const Pixel &x, int32_t offset) {
    const Address high = invertedTotals + 2 * offset;
    return rounded(aie::mac(aie::mul(x, load<Pixel>(high)), x, load<Pixel>(high + kPixelBytes)));
  });
}

// This keeps 16 bits of the values, which is all that two BF16 products can.
void rescale(Address values, int32_t pieces, Address factors) {
  platform::repeatPipelined<4>(pieces * kPiecePixels, [&](uint32_t pixel) {
    const uint32_t offset = pixel * kPixelBytes;
    const auto factor = load<Pixel>(factors + offset % kPieceBytes);
    const Sums sums(load<Floats>(values + 2 * offset));
    const Pixel high = rounded(sums);
    const Pixel low = rounded(aie::sub(sums, high));
    store(values + 2 * offset, aie::mac(aie::mul(high, factor), low, factor).to_vector<float>());
  });
}

} // namespace npuvae::core::kernels
