#include "runtime/cpu/kernels/row_kernels.h"

#include "ops/bfp16.h"

#include <algorithm>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/kernels/row_kernels.cpp"
#include <hwy/foreach_target.h>

#include "runtime/cpu/kernels/vectors-inl.h"

#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace npuvae::cpu::HWY_NAMESPACE {
namespace {

constexpr int kBlock = Bfp16Block::kValues;
constexpr int kFractionBits = 23;

/// Sets each vector to `function(its address, row, first channel)`.
template <typename Function>
HWY_INLINE void setEach(const Rows rows, Function function) {
  const int64_t width = padded(rows.channels);
  for (int64_t row = 0; row < rows.count; ++row)
    for (int64_t channel = 0; channel < width; channel += kLanes)
      store(function(rows[row] + channel, row, channel), rows[row] + channel);
}

template <typename Function>
HWY_INLINE void mapEach(const Rows &rows, Function function) {
  setEach(rows, [=](const float *at, int64_t, int64_t) HWY_ATTR { return function(load(at)); });
}

void fillPadding(const Rows &rows, float value) {
  if (rows.channels % kLine != 0)
    for (int64_t row = 0; row < rows.count; ++row)
      std::fill(rows[row] + rows.channels, rows[row] + padded(rows.channels), value);
}

void loadRows(const Bf16 *from, const Rows &rows) {
  const int64_t width = padded(rows.channels);
  setEach(rows, [=](const float *, int64_t row, int64_t channel)
                    HWY_ATTR { return load(from + row * width + channel); });
}

void storeRows(const Rows &view, Bf16 *to) {
  const Rows rows = view;
  const int64_t width = padded(rows.channels);
  for (int64_t row = 0; row < rows.count; ++row)
    for (int64_t channel = 0; channel < width; channel += kLanes)
      store(load(rows[row] + channel), to + row * width + channel);
}

void addRows(const Bf16 *addends, const Rows &rows) {
  const int64_t width = padded(rows.channels);
  setEach(rows, [=](const float *at, int64_t row, int64_t channel)
                    HWY_ATTR { return load(at) + load(addends + row * width + channel); });
}

void scaleRows(const float *factors, const Rows &rows) {
  const float *shifts = factors + padded(rows.channels);
  setEach(rows, [=](const float *at, int64_t, int64_t channel) HWY_ATTR {
    return hn::MulAdd(load(at), load(factors + channel), load(shifts + channel));
  });
}

void clampRows(float min, float max, const Rows &rows) {
  // Unlike Min and Max, comparisons keep a NaN on every target.
  mapEach(rows, [=](Floats x) HWY_ATTR {
    return hn::IfThenElse(x < splat(min), splat(min),
                          hn::IfThenElse(x > splat(max), splat(max), x));
  });
}

void siluRows(const Rows &rows) {
  constexpr float kLargestExpArgument = 104;
  mapEach(rows, [](Floats x) HWY_ATTR {
    return x / (splat(1) + hn::Exp(kFloats, hn::Min(hn::Neg(x), splat(kLargestExpArgument))));
  });
}

void tanhRows(const Rows &rows) {
  mapEach(rows, [](Floats x) HWY_ATTR { return hn::Tanh(kFloats, x); });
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
      // Highway's Exp turns a NaN into zero.
      const Floats power = hn::IfThenElse(hn::IsNaN(x - max), x - max, hn::Exp(kFloats, x - max));
      sum = sum + power;
      return power;
    });
    const Floats inverse = splat(1) / hn::SumOfLanes(kFloats, sum);
    mapEach(row, [&](Floats x) HWY_ATTR { return x * inverse; });
  }
}

void roundRowsToBf16(const Rows &rows) {
  mapEach(rows, [](Floats x) HWY_ATTR {
    const Words bits = hn::BitCast(kWords, x);
    const Words tieToEven = hn::ShiftRight<16>(bits) & splatWord(1);
    const Words rounded = (bits + splatWord(0x7FFF) + tieToEven) & splatWord(0xFFFF0000);
    return hn::IfThenElse(hn::IsNaN(x), splat(std::numeric_limits<float>::quiet_NaN()),
                          hn::BitCast(kFloats, rounded));
  });
}

/// A word whose exponent field is the least that the value's block can have. The only BF16 values
/// that round to a mantissa of +128 are the last positive ones of a binade: one more ulp carries.
HWY_INLINE Words exponentDemand(Floats x) {
  const Words isPositive =
      hn::AndNot(hn::ShiftRight<15>(hn::BitCast(kWords, x)), splatWord(1U << 16));
  return hn::BitCast(kWords, hn::Abs(x)) + isPositive;
}

/// Gives each lane the largest word of its block, or of the vector if that is smaller.
template <typename Tag>
HWY_INLINE Words blockMaximum(Tag tag, Words words) {
  if constexpr (hn::MaxLanes(Tag()) < kBlock) {
    return hn::MaxOfLanes(tag, words);
  } else {
    words = hn::Max(words, hn::Reverse2(tag, words));
    words = hn::Max(words, hn::Reverse4(tag, words));
    return hn::Max(words, hn::Reverse8(tag, words));
  }
}

/// Adding and then subtracting 1.5 * 2^23 steps rounds a float to whole steps, to nearest even.
HWY_INLINE Floats roundingAddend(Words demand) {
  constexpr uint32_t kRaise = kFractionBits - (Bfp16Block::kBias - 127);
  const Words exponent =
      hn::Min(hn::ShiftRight<kFractionBits>(demand) + splatWord(kRaise), splatWord(255));
  return hn::BitCast(kFloats,
                     hn::ShiftLeft<kFractionBits>(exponent) | splatWord(1U << (kFractionBits - 1)));
}

void roundRowsToBfp16(const Rows &view) {
  constexpr int kVectors = ceilDiv(kBlock, kLanes);
  const Rows rows = view;
  const int64_t width = padded(rows.channels);
  fillPadding(rows, 0);
  for (int64_t row = 0; row < rows.count; ++row) {
    for (float *at = rows[row]; at < rows[row] + width; at += kVectors * kLanes) {
      Floats values[kVectors];
      Words demand = splatWord(0);
      for (int i = 0; i < kVectors; ++i) {
        const Floats x = load(at + i * kLanes);
        values[i] = hn::IfThenZeroElse(hn::Abs(x) < splat(std::numeric_limits<float>::min()), x);
        demand = hn::Max(demand, exponentDemand(values[i]));
      }
      const Floats addend = roundingAddend(blockMaximum(kWords, demand));
      for (int i = 0; i < kVectors; ++i)
        store(values[i] + addend - addend, at + i * kLanes);
    }
  }
}

void sumDifferences(const Bf16 *from, int64_t count, const Rows &sums) {
  const int64_t width = padded(sums.channels);
  for (int64_t channel = 0; channel < width; channel += kLanes) {
    const Floats first = load(from + channel);
    Floats sum = splat(0), squares = splat(0);
    for (int64_t row = 1; row < count; ++row) {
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
HWY_EXPORT(addRows);
HWY_EXPORT(scaleRows);
HWY_EXPORT(clampRows);
HWY_EXPORT(siluRows);
HWY_EXPORT(tanhRows);
HWY_EXPORT(softmaxRows);
HWY_EXPORT(roundRowsToBf16);
HWY_EXPORT(roundRowsToBfp16);
HWY_EXPORT(sumDifferences);

void loadRows(const Bf16 *from, const Rows &rows) {
  HWY_DYNAMIC_DISPATCH(loadRows)(from, rows);
}

void storeRows(const Rows &rows, Bf16 *to) {
  HWY_DYNAMIC_DISPATCH(storeRows)(rows, to);
}

void addRows(const Bf16 *addends, const Rows &rows) {
  HWY_DYNAMIC_DISPATCH(addRows)(addends, rows);
}

void scaleRows(const float *factors, const Rows &rows) {
  HWY_DYNAMIC_DISPATCH(scaleRows)(factors, rows);
}

void clampRows(float min, float max, const Rows &rows) {
  HWY_DYNAMIC_DISPATCH(clampRows)(min, max, rows);
}

void siluRows(const Rows &rows) {
  HWY_DYNAMIC_DISPATCH(siluRows)(rows);
}

void tanhRows(const Rows &rows) {
  HWY_DYNAMIC_DISPATCH(tanhRows)(rows);
}

void softmaxRows(const Rows &rows) {
  HWY_DYNAMIC_DISPATCH(softmaxRows)(rows);
}

void roundRowsToBf16(const Rows &rows) {
  HWY_DYNAMIC_DISPATCH(roundRowsToBf16)(rows);
}

void roundRowsToBfp16(const Rows &rows) {
  HWY_DYNAMIC_DISPATCH(roundRowsToBfp16)(rows);
}

void sumDifferences(const Bf16 *from, int64_t count, const Rows &sums) {
  HWY_DYNAMIC_DISPATCH(sumDifferences)(from, count, sums);
}

} // namespace npuvae::cpu
#endif
