#include "npu_kernels/exponential.h"

#include <cstddef>

namespace npuvae::core::kernels {
namespace {

/// 1 / (1 + e) for e from 0 to 1, as a sum of two BF16 values.
struct Reciprocal {
  Pixel high;
  Pixel low;

  static Reciprocal ofOnePlus(const Pixel &e) {
    // A quadratic good to 1%, then one Newton step.
    const Pixel slope = rounded(aie::mac(splatSums(-0.807F), e, splat(0.322265625F)));
    const Pixel guess = rounded(aie::mac(splatSums(0.9899F), e, slope));
    const Pixel residual = rounded(aie::msc(aie::sub(splatSums(1.0F), guess), guess, e));
    return {guess, rounded(aie::mul(guess, residual))};
  }

  Sums times(const Pixel &factor) const { return aie::mac(aie::mul(factor, high), factor, low); }
};

Pixel magnitude(const Pixel &x) {
  return aie::bit_and(int16_t{0x7FFF}, x.cast_to<int16_t>()).cast_to<bfloat16>();
}

Pixel withSignOf(const Pixel &x, const Pixel &positive) {
  const auto sign = aie::bit_and(int16_t{-0x8000}, x.cast_to<int16_t>());
  return aie::bit_or(sign, positive.cast_to<int16_t>()).cast_to<bfloat16>();
}

/// |tanh| is (1 - e) / (1 + e) with e = exp(-2|x|). With e = exp(-|x|), the sigmoid is 1 / (1 + e)
/// above zero and e / (1 + e) below.
Pixel quotientOf(const Pixel &x, const PowerOfTwo &power, const Sums &oneLessE, bool isTanh) {
  const Pixel e = power.value();
  const Sums numerator =
      isTanh ? oneLessE : Sums(aie::select(splat(1.0F), e, aie::lt(x, splat(0.0F))));
  const Pixel high = rounded(numerator);
  const Pixel low = rounded(aie::sub(numerator, high));
  const Reciprocal reciprocal = Reciprocal::ofOnePlus(e);
  const Pixel quotient = rounded(aie::mac(reciprocal.times(high), low, reciprocal.high));
  return isTanh ? withSignOf(x, quotient) : quotient;
}

/// With e = exp(-|x|). Near zero, 1 - e is far smaller than the error of e, so a cubic takes over.
Pixel eluOf(const Pixel &x, const Pixel &decay, const Sums &oneLessE) {
  const Pixel curve = rounded(aie::mac(splatSums(0.4975F), decay, splat(-0.14453125F)));
  const Sums cubic = aie::mac(Sums(x), decay, rounded(aie::mul(decay, curve)));
  const Pixel negative =
      aie::select(withSignOf(x, rounded(oneLessE)), rounded(cubic), aie::lt(decay, splat(0.5F)));
  return aie::select(x, negative, aie::lt(x, splat(0.0F)));
}

/// A float as the bits of two BF16 values that sum to it.
struct SplitConstant {
  consteval SplitConstant(float value) // NOLINT(google-explicit-constructor)
      : high(bitsOf(value)), low(bitsOf(value - __builtin_bit_cast(float, bitsOf(value) << 16))) {}

  static constexpr uint32_t bitsOf(float value) {
    return (__builtin_bit_cast(uint32_t, value) + 0x8000) >> 16;
  }

  uint16_t high;
  uint16_t low;
};

/// Both forms of GELU are max(x, 0) - a * 2^t, with a = |x|. Two fitted quartics give t: one in a,
/// for a below 4, and one in a - 8. Their highest coefficients come first.
struct GeluTail {
  /// From here on a * 2^t is negligible.
  SplitConstant largest;
  SplitConstant near[5];
  SplitConstant far[5];
};

constexpr GeluTail kExactTail = {
    12.0F,
    {0.0026349959F, -0.037132365F, -0.47983506F, -1.1414356F, -1.0007257F},
    {8.3537516e-05F, -0.00092477996F, -0.71114871F, -11.7161F, -50.513542F}};
constexpr GeluTail kTanhTail = {
    9.5F,
    {-0.0073170583F, -0.0021656182F, -0.51684615F, -1.1282608F, -1.0014386F},
    {-7.5631254e-07F, -0.1029463F, -2.4706376F, -22.067304F, -71.124604F}};

/// t reaches -110, so Horner's rule must carry more bits than one BF16 value has.
Sums exponentOf(const GeluTail &tail, const Pixel &a) {
  const Lanes isNear = aie::lt(a, splat(4.0F));
  const Pixel argument = aie::select(rounded(aie::sub(Sums(a), splat(8.0F))), a, isNear);
  Sums t = splatSums(0.0F);
  const SplitConstant *near = tail.near;
  const SplitConstant *far = tail.far;
  platform::repeatCompactly(5, [&] {
    const Pixel high = rounded(t);
    const Pixel low = rounded(aie::sub(t, high));
    t = aie::add(Sums(aie::select(splatBits(far->high), splatBits(near->high), isNear)),
                 aie::select(splatBits(far->low), splatBits(near->low), isNear));
    t = aie::mac(aie::mac(t, high, argument), low, argument);
    ++near;
    ++far;
  });
  return t;
}

} // namespace

void addPiece(Address piece, Address addend) {
  Pointer addends = pointerTo(addend);
  updatePixels(
      piece, [&](const Pixel &x) { return rounded(aie::add(Sums(x), loadNext<Pixel>(addends))); });
}

void multiplyPiece(Address piece, Address factor) {
  Pointer factors = pointerTo(factor);
  updatePixelsCompactly(
      piece, [&](const Pixel &x) { return rounded(aie::mul(x, loadNext<Pixel>(factors))); });
}

void affine(Address piece, Address table) {
  const char *fields = pointerTo(table);
  const auto high = load<Pixel>(fields + offsetof(AffineTable, scaleHigh));
  const auto low = load<Pixel>(fields + offsetof(AffineTable, scaleLow));
  const Sums shift(load<Floats>(fields + offsetof(AffineTable, shift)));
  updatePixels(piece,
               [&](const Pixel &x) { return rounded(aie::mac(aie::mac(shift, x, high), x, low)); });
}

void clip(Address piece, int32_t lowest, int32_t highest) {
  const Pixel floor = splatBits(lowest);
  const Pixel ceiling = splatBits(highest);
  updatePixels(piece, [&](const Pixel &x) { return aie::min(aie::max(x, floor), ceiling); });
}

void scaleNegatives(Address piece, int32_t factorHigh, int32_t factorLow) {
  const Pixel high = splatBits(factorHigh);
  const Pixel low = splatBits(factorLow);
  updatePixelsCompactly(piece, [&](const Pixel &x) {
    return aie::select(x, rounded(aie::mac(aie::mul(x, high), x, low)), aie::lt(x, splat(0.0F)));
  });
}

// The gate is x / 6 + 1 / 2, with the half made of the same sixth, so that it is exactly 0 at -3.
void hardSwish(Address piece) {
  constexpr float kSixthHigh = 0.1669921875F;
  constexpr float kSixthLow = -0.0003261566162109375F;
  updatePixelsCompactly(piece, [](const Pixel &x) {
    const Pixel floored = aie::max(x, splat(-3.0F));
    const Pixel clipped = aie::min(floored, splat(3.0F));
    const Sums high = aie::mac(splatSums(3 * (kSixthHigh + kSixthLow)), clipped, splat(kSixthHigh));
    return rounded(aie::mul(floored, rounded(aie::mac(high, clipped, splat(kSixthLow)))));
  });
}

// With e = exp(-|x|), SiLU is x / (1 + e) above zero and x * e / (1 + e) below.
void silu(Address piece) {
  updatePixels(piece, [](const Pixel &x) {
    const Pixel decay = aie::min(magnitude(x), splat(kLargestDecay));
    const Pixel e = PowerOfTwo::of(inBaseTwo(decay, -1.0F)).value();
    const Pixel numerator = aie::select(x, rounded(aie::negmul(decay, e)), aie::lt(x, splat(0.0F)));
    return rounded(Reciprocal::ofOnePlus(e).times(numerator));
  });
}

void saturate(Address piece, int32_t curve) {
  const bool isTanh = curve == static_cast<int32_t>(Curve::Tanh);
  const Pixel rate = isTanh ? splat(2.0F) : splat(1.0F);
  updatePixelsCompactly(piece, [&](const Pixel &x) {
    const Pixel decay = aie::min(rounded(aie::mul(magnitude(x), rate)), splat(kLargestDecay));
    const PowerOfTwo e = PowerOfTwo::of(inBaseTwo(decay, -1.0F));
    const Sums oneLessE = aie::msc(aie::sub(splatSums(1.0F), e.power), e.scaledFraction(), e.slope);
    return curve == static_cast<int32_t>(Curve::Elu) ? eluOf(x, decay, oneLessE)
                                                     : quotientOf(x, e, oneLessE, isTanh);
  });
}

void gelu(Address piece, int32_t isTanhForm) {
  const GeluTail &tail = isTanhForm != 0 ? kTanhTail : kExactTail;
  updatePixelsCompactly(piece, [&](const Pixel &x) {
    const Pixel a = aie::min(magnitude(x), splatBits(tail.largest.high));
    const Pixel decay = PowerOfTwo::of(exponentOf(tail, a)).value();
    return rounded(aie::msc(Sums(aie::max(x, splat(0.0F))), a, decay));
  });
}

} // namespace npuvae::core::kernels
