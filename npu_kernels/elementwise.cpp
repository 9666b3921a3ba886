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

/// e = exp(-decay), in the forms that the curves need.
struct Decay {
  Pixel decay;
  PowerOfTwo e;
  Sums oneLessE;

  static Decay of(const Pixel &positive) {
    const Pixel decay = aie::min(positive, splat(kLargestDecay));
    const PowerOfTwo e = PowerOfTwo::of(inBaseTwo(decay, -1.0F));
    return {decay, e, aie::msc(aie::sub(splatSums(1.0F), e.power), e.scaledFraction(), e.slope)};
  }
};

/// |tanh| is (1 - e) / (1 + e) with e = exp(-2|x|). With e = exp(-|x|), the sigmoid is 1 / (1 + e)
/// above zero and e / (1 + e) below.
Pixel quotientOf(const Pixel &x, const Pixel &rate, const Lanes &isTanh) {
  const auto [decay, power, oneLessE] = Decay::of(rounded(aie::mul(magnitude(x), rate)));
  const Pixel e = power.value();
  const Pixel high =
      aie::select(aie::select(splat(1.0F), e, aie::lt(x, splat(0.0F))), rounded(oneLessE), isTanh);
  const Pixel low = aie::select(splat(0.0F), restOf(oneLessE, high), isTanh);
  const Reciprocal reciprocal = Reciprocal::ofOnePlus(e);
  const Pixel quotient = rounded(aie::mac(reciprocal.times(high), low, reciprocal.high));
  return aie::select(quotient, withSignOf(x, quotient), isTanh);
}

/// With e = exp(-|x|). Near zero, 1 - e is far smaller than the error of e, so a cubic takes over.
Pixel eluOf(const Pixel &x) {
  const auto [decay, power, oneLessE] = Decay::of(magnitude(x));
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
    const Pixel low = restOf(t, high);
    t = aie::add(Sums(aie::select(splatBits(far->high), splatBits(near->high), isNear)),
                 aie::select(splatBits(far->low), splatBits(near->low), isNear));
    t = aie::mac(aie::mac(t, high, argument), low, argument);
    ++near;
    ++far;
  });
  return t;
}

/// An AffineTable in registers.
struct Scaling {
  Pixel high;
  Pixel low;
  Floats shift;

  /// Without a table, `high` is 1 and nothing is shifted.
  static Scaling of(Address table, const Pixel &lowWithoutTable) {
    if (table == 0)
      return {splat(1.0F), lowWithoutTable, splatFloats(0)};
    const char *fields = pointerTo(table);
    return {load<Pixel>(fields + offsetof(AffineTable, scaleHigh)),
            load<Pixel>(fields + offsetof(AffineTable, scaleLow)),
            load<Floats>(fields + offsetof(AffineTable, shift))};
  }

  Sums apply(const Pixel &timesHigh, const Pixel &timesLow) const {
    return aie::mac(aie::mac(Sums(shift), timesHigh, high), timesLow, low);
  }
};

/// piece = piece * high + other * low + shift, with a table's values or else with 1, 1 and 0. Two
/// kernels share it. Four pixels side by side hide most of the waiting, in half a pipeline's code.
[[gnu::noinline]] void combine(Address piece, Address other, Address table) {
  const Scaling scaling = Scaling::of(table, splat(1.0F));
  Pointer at = pointerTo(piece), others = pointerTo(other);
  platform::repeatCompactly(kPiecePixels / 4, [&] {
    const auto sumOf = [&](int32_t pixel) {
      return scaling.apply(load<Pixel>(at + pixel * kPixelBytes), loadNext<Pixel>(others));
    };
    const Sums a = sumOf(0), b = sumOf(1), c = sumOf(2), d = sumOf(3);
    storeNext(at, rounded(a));
    storeNext(at, rounded(b));
    storeNext(at, rounded(c));
    storeNext(at, rounded(d));
  });
}

struct SiluConstants {
  Floats shift;
  Floats power0, power1;
  /// 1 / (1 + e), for e from 0 to 1, is 1 + e * (inverse1 + e * (inverse2 + e * inverse3)).
  Floats inverse1, inverse2;
  Floats wideOffset;
  Pixel offset, power2, inverse3, log2EHigh, log2ELow;
};

/// With n = -|y| and e = exp(n), SiLU is max(y, 0) + n * e / (1 + e).
Pixel siluOf(const Pixel &y, const Pixel &minusZero, const Pixel &lowest,
             Constants<SiluConstants> c) {
  using C = SiluConstants;
  const Pixel n = aie::max(
      aie::bit_or(y.cast_to<int16_t>(), minusZero.cast_to<int16_t>()).cast_to<bfloat16>(), lowest);
  const SplitExponent t(
      aie::mac(aie::mac(Sums(c[&C::wideOffset]), n, c[&C::log2EHigh]), n, c[&C::log2ELow]),
      c[&C::offset]);
  const Pixel e = t.power(c[&C::power0], c[&C::power1], c[&C::power2]);
  // Two chains go side by side: n * e * e, and the rest of the reciprocal.
  const Sums wideDecay = aie::mul(n, e);
  const Sums wideInner = aie::mac(Sums(c[&C::inverse2]), e, c[&C::inverse3]);
  const Pixel decay = rounded(wideDecay), inner = rounded(wideInner);
  const Sums wideSquared = aie::mul(decay, e);
  const Sums wideOuter = aie::mac(Sums(c[&C::inverse1]), e, inner);
  const Pixel squared = rounded(wideSquared), outer = rounded(wideOuter);
  return rounded(aie::mac(aie::mac(Sums(aie::max(y, minusZero)), n, e), squared, outer));
}

} // namespace

void addPiece(Address piece, Address addend) {
  combine(piece, addend, 0);
}

void multiplyPiece(Address piece, Address factor) {
  Pointer factors = pointerTo(factor);
  updatePixelsCompactly(
      piece, [&](const Pixel &x) { return rounded(aie::mul(x, loadNext<Pixel>(factors))); });
}

void affine(Address piece, Address table) {
  combine(piece, piece, table);
}

void clip(Address piece, int32_t lowest, int32_t highest) {
  const Pixel floor = splatBits(lowest);
  const Pixel ceiling = splatBits(highest);
  platform::repeatPipelined<kPiecePixels>(
      {pointerTo(piece), pointerTo(piece)},
      [](LoopPointers &at, const Pixel &floor, const Pixel &ceiling) {
        storeNext(at.to, aie::min(aie::max(loadNext<Pixel>(at.from), floor), ceiling));
      },
      floor, ceiling);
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

void silu(Address piece, Address table) {
  using C = SiluConstants;
  constexpr float kOffset = 255;
  const auto [high, low, shift] = Scaling::of(table, splat(0.0F));
  platform::Frame<C> frame;
  const Constants<C> c{frame.pointer()};
  c.set(&C::shift, shift);
  c.set(&C::power0, splatFloats(kPowerQuadratic[0]));
  c.set(&C::power1, splatFloats(kPowerQuadratic[1]));
  c.set(&C::power2, splat(kPowerQuadratic[2]));
  // These and the quadratic were fitted together to all BF16 inputs, with every rounding of siluOf.
  c.set(&C::inverse1, splatFloats(-0.953657F));
  c.set(&C::inverse2, splatFloats(0.680163F));
  c.set(&C::inverse3, splat(-0.2275390625F));
  c.set(&C::wideOffset, widened(splat(kOffset)));
  c.set(&C::offset, splat(kOffset));
  c.set(&C::log2EHigh, splat(kLog2EHigh));
  c.set(&C::log2ELow, splat(kLog2ELow));
  const Pixel minusZero = splat(-0.0F), lowest = splat(-kLargestDecay);
  platform::repeatPipelined<kPiecePixels>(
      {.to = pointerTo(piece), .from = pointerTo(piece), .constants = c.pointer},
      [](LoopPointers &at, const Pixel &high, const Pixel &low, const Pixel &minusZero,
         const Pixel &lowest) {
        const Constants<C> c{at.constants};
        const auto x = loadNext<Pixel>(at.from);
        const Pixel y = rounded(Scaling{high, low, c[&C::shift]}.apply(x, x));
        storeNext(at.to, siluOf(y, minusZero, lowest, c));
      },
      high, low, minusZero, lowest);
}

// No loop tests the curve, since Peano is reported to crash on some loops that test a flag.
void saturate(Address piece, int32_t curve) {
  if (curve == static_cast<int32_t>(Curve::Elu))
    return updatePixelsCompactly(piece, [](const Pixel &x) { return eluOf(x); });
  const Lanes isTanh = Lanes::from_uint32(curve == static_cast<int32_t>(Curve::Tanh) ? ~0U : 0U);
  const Pixel rate = aie::select(splat(1.0F), splat(2.0F), isTanh);
  updatePixelsCompactly(piece, [&](const Pixel &x) { return quotientOf(x, rate, isTanh); });
}

void gelu(Address piece, int32_t isTanhForm) {
  const GeluTail &tail = isTanhForm != 0 ? kTanhTail : kExactTail;
  updatePixelsCompactly(piece, [&](const Pixel &x) {
    const Pixel a = aie::min(magnitude(x), splatBits(tail.largest.high));
    const Pixel decay = PowerOfTwo::of(exponentOf(tail, a)).value();
    return rounded(aie::msc(Sums(aie::max(x, splat(0.0F))), a, decay));
  });
}

// Negating a value's bits nearly negates its logarithm, which gives a guess good to 6%. Two Newton
// steps follow. From zero they double the guess, up to infinity.
void reciprocal(Address piece) {
  updatePixelsCompactly(piece, [](const Pixel &x) {
    const Pixel a = magnitude(x);
    const auto refine = [&](const Pixel &guess) {
      return rounded(aie::mac(Sums(guess), guess, rounded(aie::msc(splatSums(1.0F), guess, a))));
    };
    const Pixel guess =
        aie::sub(splatBits(0x7EF3).cast_to<int16_t>(), a.cast_to<int16_t>()).cast_to<bfloat16>();
    const Lanes underflows = aie::lt(splat(0x1p125F), a);
    return withSignOf(x, aie::select(refine(refine(guess)), splat(0.0F), underflows));
  });
}

} // namespace npuvae::core::kernels
