// The hardware's exp2 and tanh are off by several percent, so these use only BF16 products.
#pragma once

#include "npu_kernels/lanes.h"

namespace npuvae::core::kernels {

/// log2(e) as a sum of two BF16 values.
constexpr float kLog2EHigh = 1.4453125F;
constexpr float kLog2ELow = -0.0026092529296875F;

/// 2^f on [-1/2, 1/2], good to 0.3% and to 0.01%. The lowest coefficients come first.
constexpr float kPowerQuadratic[] = {1.000406F, 0.699326F, 0.236328125F};
constexpr float kPowerCubic[] = {1.0F, 0.693283F, 0.242211F, 0.054931640625F};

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
    const Pixel curve =
        rounded(aie::mac(splatSums(kPowerCubic[2]), fraction, splat(kPowerCubic[3])));
    return {aie::upshift(exponent, 7).cast_to<bfloat16>(), fraction,
            rounded(aie::mac(splatSums(kPowerCubic[1]), fraction, curve))};
  }

  /// The part above `power`, as a factor of `slope`. Exact, since `power` only scales.
  Pixel scaledFraction() const { return rounded(aie::mul(power, fraction)); }

  Pixel value() const { return rounded(aie::mac(Sums(power), scaledFraction(), slope)); }
};

/// rate * x * log2(e), for a rate that is a power of two or its negative.
inline Sums inBaseTwo(const Pixel &x, float rate) {
  return aie::mac(aie::mul(x, splat(rate * kLog2EHigh)), x, splat(rate * kLog2ELow));
}

/// 2^t with fewer steps to wait for than PowerOfTwo, but without its parts.
/// BF16 values from 128 to 255 are whole, so t plus the offset must lie there.
struct SplitExponent {
  Pixel fraction;
  aie::vector<int16_t, kPlaneChannels> exponentBits;

  SplitExponent(const Sums &offsetT, const Pixel &offset) {
    const Pixel whole = rounded(offsetT);
    fraction = restOf(offsetT, whole);
    exponentBits = aie::upshift(aie::sub(whole.cast_to<int16_t>(), offset.cast_to<int16_t>()), 7);
  }

  /// One step of Horner's rule in the fraction.
  Pixel plusTimes(const Floats &coefficient, const Pixel &higher) const {
    return rounded(aie::mac(Sums(coefficient), fraction, higher));
  }

  /// Takes the last two steps, with kPowerQuadratic or kPowerCubic.
  Pixel power(const Floats &constant, const Floats &linear, const Pixel &higher) const {
    const Pixel ofFraction = plusTimes(constant, plusTimes(linear, higher));
    return aie::add(ofFraction.cast_to<int16_t>(), exponentBits).cast_to<bfloat16>();
  }
};

} // namespace npuvae::core::kernels
