#include "runtime/cpu/kernels/row_kernels.h"

#include "ops/bfp16.h"
#include "runtime/cpu/kernels/bf16_product.h"

#include <algorithm>
#include <limits>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/kernels/row_kernels.cpp"
#include <hwy/foreach_target.h>

#include "ops/simd/vectors-inl.h"

#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace npuvae::cpu::HWY_NAMESPACE {
namespace {

constexpr int kBlock = Bfp16Block::kValues;
constexpr int kFractionBits = 23;
constexpr int kExponentBias = 127;

/// Sets each vector to `function(vector, its first channel)`.
template <typename Function>
HWY_INLINE void mapWithChannel(const Rows rows, Function function) {
  const int64_t width = padded(rows.channels);
  for (int64_t row = 0; row < rows.count; ++row)
    for (int64_t channel = 0; channel < width; channel += kLanes)
      store(function(load(rows[row] + channel), channel), rows[row] + channel);
}

template <typename Function>
HWY_INLINE void mapEach(const Rows &rows, Function function) {
  mapWithChannel(rows, [=](Floats x, int64_t) HWY_ATTR { return function(x); });
}

void fillPadding(const Rows &rows, float value) {
  if (rows.channels % kLine != 0)
    for (int64_t row = 0; row < rows.count; ++row)
      std::fill(rows[row] + rows.channels, rows[row] + padded(rows.channels), value);
}

/// Calls `body(fp32 address, BF16 address)` for each vector.
template <typename Stored, typename Body>
HWY_INLINE void zipWithStored(const Rows rows, Stored *stored, int64_t ahead, Body body) {
  const int64_t width = padded(rows.channels), upcoming = (ahead > 0 ? ahead : rows.count) * width;
  for (int64_t row = 0; row < rows.count; ++row) {
    for (int64_t line = 0; line < width; line += kLine, stored += kLine) {
      prefetch(stored + upcoming);
      for (int lane = 0; lane < kLine; lane += kLanes)
        body(rows[row] + line + lane, stored + lane);
    }
  }
}

void loadRows(const Bf16 *from, const Rows &rows, int64_t ahead) {
  zipWithStored(rows, from, ahead,
                [](float *at, const Bf16 *stored) HWY_ATTR { store(load(stored), at); });
}

void storeRows(const Rows &rows, Bf16 *to, int64_t ahead) {
  zipWithStored(rows, to, ahead,
                [](const float *at, Bf16 *stored) HWY_ATTR { store(load(at), stored); });
}

void binaryRows(ops::Binary function, const Bf16 *others, const Rows &rows, int64_t ahead) {
  switch (function.kind) {
  case ops::BinaryKind::Add:
    return zipWithStored(rows, others, ahead, [](float *at, const Bf16 *other) HWY_ATTR {
      store(load(at) + load(other), at);
    });
  case ops::BinaryKind::Mul:
    return zipWithStored(rows, others, ahead, [](float *at, const Bf16 *other) HWY_ATTR {
      store(load(at) * load(other), at);
    });
  }
}

void storeSlices(const Rows &view, Bf16 *to, int64_t sliceStride) {
  const Rows rows = view;
  for (int64_t row = 0; row < rows.count; ++row) {
    // A row's spare line has room for the rest of a slice.
    std::fill(rows[row] + rows.channels, rows[row] + roundUp(rows.channels, bf16::kSlice), 0.0F);
    Bf16 *slice = to + row * bf16::kSlice;
    for (int64_t channel = 0; channel < rows.channels;
         channel += bf16::kSlice, slice += sliceStride)
      for (int lane = 0; lane < bf16::kSlice; lane += kLanes)
        store(load(rows[row] + channel + lane), slice + lane);
  }
}

void scaleRows(const float *factors, const Rows &rows) {
  const float *shifts = factors + padded(rows.channels);
  mapWithChannel(rows, [=](Floats x, int64_t channel) HWY_ATTR {
    return hn::MulAdd(x, load(factors + channel), load(shifts + channel));
  });
}

/// Unlike Min and Max, comparisons keep a NaN on every target.
HWY_INLINE Floats clamp(Floats x, float min, float max) {
  return hn::IfThenElse(x < splat(min), splat(min), hn::IfThenElse(x > splat(max), splat(max), x));
}

/// Within 2^-19 of e^x, in fewer operations than Highway's Exp. It is zero from -88 down,
/// infinite from 88.4 up, and anything for a NaN.
HWY_INLINE Floats exponential(Floats x) {
  constexpr float kBiasAndRound = 0x1.8p23F + kExponentBias;
  const Floats log2e = splat(std::numbers::log2e_v<float>);
  x = hn::Min(hn::Max(x, splat(-88)), splat(88.7F));
  const Floats whole = hn::MulAdd(x, log2e, splat(kBiasAndRound));
  const Floats f = hn::MulAdd(x, log2e, splat(kBiasAndRound) - whole);
  // The Chebyshev interpolant of 2^f from -1/2 to 1/2.
  const Floats high = hn::MulAdd(splat(0.00133908634F), f, splat(0.00967603192F));
  const Floats middle = hn::MulAdd(splat(0.0555035711F), f, splat(0.240221075F));
  const Floats low = hn::MulAdd(splat(0.693147188F), f, splat(1.00000008F));
  return hn::MulAdd(hn::MulAdd(high, f * f, middle), f * f, low) *
         hn::BitCast(kFloats, hn::ShiftLeft<kFractionBits>(hn::BitCast(kWords, whole)));
}

HWY_INLINE Floats elu(Floats x, float alpha) {
  constexpr float kSaturated = -32;
  const Floats negative = hn::IfThenElseZero(x < splat(0), hn::Max(x, splat(kSaturated)));
  return hn::IfThenElse(x < splat(0), splat(alpha) * hn::Expm1(kFloats, negative), x);
}

/// Highway's Tanh converts to an integer, which is undefined for a NaN.
HWY_INLINE Floats tanh(Floats x) {
  const auto isNan = hn::IsNaN(x);
  return hn::IfThenElse(isNan, x, hn::Tanh(kFloats, hn::IfThenZeroElse(isNan, x)));
}

/// factor / (1 + e^-x)
HWY_INLINE Floats timesSigmoid(Floats factor, Floats x) {
  return factor / (splat(1) + exponential(hn::Neg(x)));
}

/// max(x, 0) - |x| * Q(|x|), where Q is the upper tail of the normal distribution.
HWY_INLINE Floats gelu(Floats x) {
  const Floats distance = hn::Abs(x);
  const Floats t = splat(1) / hn::MulAdd(distance, splat(0.25F), splat(1));
  // Q(a) * exp(a^2 / 2) / t is smooth in t, and this polynomial was fitted to it.
  Floats fit = splat(-0.0301152436F);
  for (const float coefficient : {0.0477633021F, 0.0721815729F, 0.0140910713F, 0.111011006F,
                                  0.0842334146F, 0.101190955F, 0.0996437109F})
    fit = hn::MulAdd(fit, t, splat(coefficient));
  const Floats tail = exponential(splat(-0.5F) * x * x) * (distance * t * fit);
  return hn::IfThenZeroElse(x < splat(0), x) - tail;
}

/// (1 + tanh(u)) / 2 is the sigmoid of 2u.
HWY_INLINE Floats geluTanh(Floats x) {
  constexpr float kRate = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return timesSigmoid(x, x * hn::MulAdd(x * x, splat(kRate * 0.044715F), splat(kRate)));
}

void pointwiseRows(const ops::Pointwise &function, const Rows &rows) {
  using Kind = ops::PointwiseKind;
  const float first = function.arguments[0], second = function.arguments[1];
  switch (function.kind) {
  case Kind::Relu:
    return mapEach(rows, [](Floats x) HWY_ATTR { return hn::IfThenZeroElse(x < splat(0), x); });
  case Kind::LeakyRelu:
    return mapEach(
        rows, [=](Floats x) HWY_ATTR { return hn::IfThenElse(x < splat(0), splat(first) * x, x); });
  case Kind::Elu:
    return mapEach(rows, [=](Floats x) HWY_ATTR { return elu(x, first); });
  case Kind::Clip:
    return mapEach(rows, [=](Floats x) HWY_ATTR { return clamp(x, first, second); });
  case Kind::Tanh:
    return mapEach(rows, [](Floats x) HWY_ATTR { return tanh(x); });
  case Kind::Sigmoid:
    return mapEach(rows, [](Floats x) HWY_ATTR {
      return timesSigmoid(hn::IfThenElse(hn::IsNaN(x), x, splat(1)), x);
    });
  case Kind::Silu:
    return mapEach(rows, [](Floats x) HWY_ATTR { return timesSigmoid(x, x); });
  case Kind::HardSwish:
    return mapEach(
        rows, [](Floats x) HWY_ATTR { return x * (clamp(x + splat(3), 0, 6) * splat(1.0F / 6)); });
  case Kind::Gelu:
    return mapEach(rows, [](Floats x) HWY_ATTR { return gelu(x); });
  case Kind::GeluTanh:
    return mapEach(rows, [](Floats x) HWY_ATTR { return geluTanh(x); });
  case Kind::Reciprocal:
    return mapEach(rows, [](Floats x) HWY_ATTR { return splat(1) / x; });
  }
}

void normalizeRows(const ops::PixelNorm &norm, const Rows &rows) {
  const int64_t width = padded(rows.channels);
  const Floats count = splat(static_cast<float>(rows.channels));
  const auto mapWithMeanOf = [&](auto term, auto prepare, auto function) HWY_ATTR {
    fillPadding(rows, 0);
    for (int64_t row = 0; row < rows.count; ++row) {
      Floats sum = splat(0);
      for (int64_t channel = 0; channel < width; channel += kLanes)
        sum = sum + term(load(rows[row] + channel));
      const Floats operand = prepare(hn::SumOfLanes(kFloats, sum) / count);
      mapEach(rows.slice(row, 1), [&](Floats x) HWY_ATTR { return function(x, operand); });
    }
  };
  const auto same = [](Floats x) HWY_ATTR { return x; };
  if (norm.centers)
    mapWithMeanOf(same, same, [](Floats x, Floats mean) HWY_ATTR { return x - mean; });
  mapWithMeanOf([](Floats x) HWY_ATTR { return x * x; },
                [&](Floats mean)
                    HWY_ATTR { return splat(1) / hn::Sqrt(mean + splat(norm.epsilon)); },
                [](Floats x, Floats factor) HWY_ATTR { return x * factor; });
}

void softmaxRows(const Rows &rows) {
  fillPadding(rows, std::numeric_limits<float>::lowest());
  const int64_t width = padded(rows.channels);
  for (int64_t index = 0; index < rows.count; ++index) {
    const Rows row = rows.slice(index, 1);
    Floats max = load(row.data);
    for (int64_t channel = kLanes; channel < width; channel += kLanes)
      max = hn::Max(max, load(row.data + channel));
    max = hn::MaxOfLanes(kFloats, max);

    Floats sum = splat(0);
    mapEach(row, [&](Floats x) HWY_ATTR {
      const Floats power = hn::IfThenElse(hn::IsNaN(x - max), x - max, exponential(x - max));
      sum = sum + power;
      return power;
    });
    const Floats inverse = splat(1) / hn::SumOfLanes(kFloats, sum);
    mapEach(row, [&](Floats x) HWY_ATTR { return x * inverse; });
  }
}

HWY_INLINE Floats toBf16(Floats x) {
  const Words bits = hn::BitCast(kWords, x);
  const Words tieToEven = hn::ShiftRight<16>(bits) & splatWord(1);
  const Words rounded = (bits + splatWord(0x7FFF) + tieToEven) & splatWord(0xFFFF0000);
  return hn::IfThenElse(hn::IsNaN(x), splat(std::numeric_limits<float>::quiet_NaN()),
                        hn::BitCast(kFloats, rounded));
}

void roundRowsToBf16(const Rows &rows, bool isSplit) {
  if (isSplit)
    mapEach(rows, [](Floats x) HWY_ATTR { return toBf16(x) + toBf16(x - toBf16(x)); });
  else
    mapEach(rows, [](Floats x) HWY_ATTR { return toBf16(x); });
}

/// A value whose exponent is the least that the block of `x` can have. The only BF16 values that
/// round to a mantissa of +128 are the last positive ones of a binade, and just those are carried.
HWY_INLINE Floats exponentDemand(Floats x) {
  return hn::Max(x * splat(1 + 0x3p-9F), hn::Neg(x));
}

/// Gives each lane the largest value of its block, or of the vector if that is shorter.
template <typename Tag>
HWY_INLINE Floats blockMaximum(Tag tag, Floats x) {
  if constexpr (hn::MaxLanes(Tag()) < kBlock) {
    return hn::MaxOfLanes(tag, x);
  } else {
    x = hn::Max(x, hn::Reverse2(tag, x));
    x = hn::Max(x, hn::Reverse4(tag, x));
    return hn::Max(x, hn::Reverse8(tag, x));
  }
}

/// Adding and then subtracting 1.5 * 2^23 steps rounds a float to whole steps, to nearest even.
HWY_INLINE Floats roundingAddend(Floats demand) {
  constexpr float kStepsPerUnit = 1 << (Bfp16Block::kBias - kExponentBias);
  const Floats powerOfTwo = hn::And(demand, hn::BitCast(kFloats, splatWord(0x7F800000)));
  return powerOfTwo * splat(0x1.8p23F / kStepsPerUnit);
}

/// The vectors that hold one block, or the one that holds several.
constexpr int kBlockVectors = ceilDiv(kBlock, kLanes);

HWY_INLINE void roundBlocks(Floats (&values)[kBlockVectors]) {
  Floats demand = splat(0);
  for (Floats &x : values) {
    x = hn::IfThenZeroElse(hn::Abs(x) < splat(std::numeric_limits<float>::min()), x);
    demand = hn::Max(demand, exponentDemand(x));
  }
  const Floats addend = roundingAddend(blockMaximum(kFloats, demand));
  for (Floats &x : values)
    x = x + addend - addend;
}

template <bool IsSplit>
HWY_INLINE void roundRowsToBlocks(const Rows rows) {
  const int64_t width = padded(rows.channels);
  for (int64_t row = 0; row < rows.count; ++row) {
    for (float *at = rows[row]; at < rows[row] + width; at += kBlockVectors * kLanes) {
      Floats high[kBlockVectors], low[kBlockVectors];
      for (int i = 0; i < kBlockVectors; ++i)
        high[i] = IsSplit ? toBf16(load(at + i * kLanes)) : load(at + i * kLanes);
      roundBlocks(high);
      if constexpr (IsSplit) {
        for (int i = 0; i < kBlockVectors; ++i)
          low[i] = toBf16(load(at + i * kLanes) - high[i]);
        roundBlocks(low);
      }
      for (int i = 0; i < kBlockVectors; ++i)
        store(IsSplit ? high[i] + low[i] : high[i], at + i * kLanes);
    }
  }
}

void roundRowsToBfp16(const Rows &rows, bool isSplit) {
  fillPadding(rows, 0);
  if (isSplit)
    roundRowsToBlocks<true>(rows);
  else
    roundRowsToBlocks<false>(rows);
}

/// The slices of a pixel go `sliceStride` apart, and the pixels `pixelStride`.
template <typename Stored>
struct Destination {
  Stored *first;
  int64_t pixelStride;
  int64_t sliceStride;
};

template <bool Activates, bool RoundsToBfp16, typename Stored>
HWY_INLINE void activatePixels(const Bf16 *from, int64_t count, int64_t channels, int64_t ahead,
                               const float *factors, const Destination<Stored> to) {
  constexpr int kVectors = bf16::kSlice / kLanes;
  for (int64_t row = 0; row < count; ++row) {
    Stored *slice = to.first + row * to.pixelStride;
    for (int64_t channel = 0; channel < channels;
         channel += bf16::kSlice, from += bf16::kSlice, slice += to.sliceStride) {
      prefetch(from + ahead * channels);
      for (int first = 0; first < kVectors; first += kBlockVectors) {
        Floats values[kBlockVectors];
        for (int i = 0; i < kBlockVectors; ++i) {
          const int64_t lane = (first + i) * kLanes;
          values[i] = load(from + lane);
          if constexpr (Activates) {
            const float *scales = factors + channel + lane;
            const Floats x = hn::MulAdd(values[i], load(scales), load(scales + channels));
            values[i] = toBf16(timesSigmoid(x, x));
          }
        }
        if constexpr (RoundsToBfp16)
          roundBlocks(values);
        for (int i = 0; i < kBlockVectors; ++i)
          store(values[i], slice + (first + i) * kLanes);
      }
    }
  }
}

template <typename Stored>
HWY_INLINE void activate(const Bf16 *from, int64_t count, int64_t channels, int64_t ahead,
                         const Activation &activation, const Destination<Stored> &to) {
  const auto [factors, roundsToBfp16] = activation;
  if (factors && roundsToBfp16)
    activatePixels<true, true>(from, count, channels, ahead, factors, to);
  else if (factors)
    activatePixels<true, false>(from, count, channels, ahead, factors, to);
  else if (roundsToBfp16)
    activatePixels<false, true>(from, count, channels, ahead, factors, to);
  else
    activatePixels<false, false>(from, count, channels, ahead, factors, to);
}

void activateToSlices(const Bf16 *from, int64_t count, int64_t channels, int64_t ahead,
                      const Activation &activation, Bf16 *to, int64_t sliceStride) {
  activate<Bf16>(from, count, channels, ahead, activation, {to, bf16::kSlice, sliceStride});
}

void activateToRows(const Bf16 *from, int64_t ahead, const Activation &activation,
                    const Rows &rows) {
  activate<float>(from, rows.count, rows.channels, ahead > 0 ? ahead : rows.count, activation,
                  {rows.data, rows.stride, bf16::kSlice});
}

void roundAndStoreRows(const Rows &rows, const Bf16 *addends, Bf16 *to, int64_t ahead) {
  if (!addends)
    return zipWithStored(rows, to, ahead, [](const float *at, Bf16 *stored) HWY_ATTR {
      store(toBf16(load(at)), stored);
    });
  const int64_t upcoming = ahead * padded(rows.channels);
  zipWithStored(rows, to, ahead, [=](const float *at, Bf16 *stored) HWY_ATTR {
    const Bf16 *addend = addends + (stored - to);
    prefetch(addend + upcoming);
    store(toBf16(toBf16(load(at)) + load(addend)), stored);
  });
}

void sumDifferences(const Bf16 *from, int64_t count, const Rows &sums) {
  const int64_t width = padded(sums.channels);
  for (int64_t channel = 0; channel < width; channel += kLanes) {
    const Floats first = load(from + channel);
    Floats sum = splat(0), squares = splat(0);
    for (int64_t row = 1; row < count; ++row) {
      // This loop strides through its rows, so it fetches the next call's in order.
      prefetch(from + count * (width + channel) + row * kLanes);
      const Floats difference = load(from + row * width + channel) - first;
      sum = sum + difference;
      squares = hn::MulAdd(difference, difference, squares);
    }
    store(sum, sums[0] + channel);
    store(squares, sums[1] + channel);
  }
}

} // namespace
} // namespace npuvae::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npuvae::cpu {

HWY_EXPORT(loadRows);
HWY_EXPORT(storeRows);
HWY_EXPORT(binaryRows);
HWY_EXPORT(storeSlices);
HWY_EXPORT(scaleRows);
HWY_EXPORT(pointwiseRows);
HWY_EXPORT(normalizeRows);
HWY_EXPORT(softmaxRows);
HWY_EXPORT(roundRowsToBf16);
HWY_EXPORT(roundRowsToBfp16);
HWY_EXPORT(activateToSlices);
HWY_EXPORT(activateToRows);
HWY_EXPORT(roundAndStoreRows);
HWY_EXPORT(sumDifferences);

void loadRows(const Bf16 *from, const Rows &rows, int64_t ahead) {
  HWY_DYNAMIC_DISPATCH(loadRows)(from, rows, ahead);
}

void storeRows(const Rows &rows, Bf16 *to, int64_t ahead) {
  HWY_DYNAMIC_DISPATCH(storeRows)(rows, to, ahead);
}

void binaryRows(ops::Binary function, const Bf16 *others, const Rows &rows, int64_t ahead) {
  HWY_DYNAMIC_DISPATCH(binaryRows)(function, others, rows, ahead);
}

void storeSlices(const Rows &rows, Bf16 *to, int64_t sliceStride) {
  HWY_DYNAMIC_DISPATCH(storeSlices)(rows, to, sliceStride);
}

void scaleRows(const float *factors, const Rows &rows) {
  HWY_DYNAMIC_DISPATCH(scaleRows)(factors, rows);
}

void pointwiseRows(const ops::Pointwise &function, const Rows &rows) {
  HWY_DYNAMIC_DISPATCH(pointwiseRows)(function, rows);
}

void normalizeRows(const ops::PixelNorm &norm, const Rows &rows) {
  HWY_DYNAMIC_DISPATCH(normalizeRows)(norm, rows);
}

void softmaxRows(const Rows &rows) {
  HWY_DYNAMIC_DISPATCH(softmaxRows)(rows);
}

void roundRowsToBf16(const Rows &rows, bool isSplit) {
  HWY_DYNAMIC_DISPATCH(roundRowsToBf16)(rows, isSplit);
}

void roundRowsToBfp16(const Rows &rows, bool isSplit) {
  HWY_DYNAMIC_DISPATCH(roundRowsToBfp16)(rows, isSplit);
}

void activateToSlices(const Bf16 *from, int64_t count, int64_t channels, int64_t ahead,
                      const Activation &activation, Bf16 *to, int64_t sliceStride) {
  HWY_DYNAMIC_DISPATCH(activateToSlices)(from, count, channels, ahead, activation, to, sliceStride);
}

void activateToRows(const Bf16 *from, int64_t ahead, const Activation &activation,
                    const Rows &rows) {
  HWY_DYNAMIC_DISPATCH(activateToRows)(from, ahead, activation, rows);
}

void roundAndStoreRows(const Rows &rows, const Bf16 *addends, Bf16 *to, int64_t ahead) {
  HWY_DYNAMIC_DISPATCH(roundAndStoreRows)(rows, addends, to, ahead);
}

void sumDifferences(const Bf16 *from, int64_t count, const Rows &sums) {
  HWY_DYNAMIC_DISPATCH(sumDifferences)(from, count, sums);
}

} // namespace npuvae::cpu
#endif
