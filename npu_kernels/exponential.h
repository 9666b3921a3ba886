// The hardware's exp2 and tanh are off by several percent, so these use only BF16 products.
#pragma once

#include "npu_kernels/lanes.h"

namespace npuvae::core::kernels {

/// log2(e) as a sum of two BF16 values.
constexpr float kLog2EHigh = 1.4453125F;
constexpr float kLog2ELow = -0.0026092529296875F;

/// exp(-80) is still a normal float, and far below what any sum here can feel.
constexpr float kLargestDecay = 80.0F;

/// 2^t = power * (1 + fraction * slope). Keeping the parts lets tanh subtract the 1 exactly.
struct PowerOfTwo {
  Pixel power;
  Pixel fraction;
  Pixel slope;

  /// For t from -116 to 10.
  static PowerOfTwo of(const Sums &t) {
    // BF16 values from 128 to 255 are whole, so rounding leaves round(t) + 117 in the mantissa.
    // With the 10 by which the bits of 123 lie below those of 128, that is a float's exponent
    // field.
    const Pixel offset = splat(245.0F);
    const Pixel whole = rounded(aie::add(t, offset));
    const auto exponent = aie::sub(whole.cast_to<int16_t>(), splat(123.0F).cast_to<int16_t>());
    const Pixel fraction = rounded(aie::sub(t, aie::sub(Sums(whole), offset)));
    // A minimax cubic for 2^f on [-1/2, 1/2], good to 1e-4.
    const Pixel curve = rounded(aie::mac(splatSums(0.242211F), fraction, splat(0.054931640625F)));
    return {aie::upshift(exponent, 7).cast_to<bfloat16>(), fraction,
            rounded(aie::mac(splatSums(0.693283F), fraction, curve))};
  }

  /// The part above `power`, as a factor of `slope`. Exact, since `power` only scales.
  Pixel scaledFraction() const { return rounded(aie::mul(power, fraction)); }

  Pixel value() const { return rounded(aie::mac(Sums(power), scaledFraction(), slope)); }
};

/// rate * x * log2(e), for a rate that is a power of two or its negative.
inline Sums inBaseTwo(const Pixel &x, float rate) {
  return aie::mac(aie::mul(x, splat(rate * kLog2EHigh)), x, splat(rate * kLog2ELow));
}

} // namespace npuvae::core::kernels
