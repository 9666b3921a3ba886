#include "runtime/cpu/kernels/taps.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/kernels/taps.cpp"
#include <hwy/foreach_target.h>

#include "ops/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace npuvae::cpu::HWY_NAMESPACE {
namespace {

void gatherTaps(const TapTable &view, int64_t firstChannel, int64_t depth, const Rows &patches) {
  const TapTable table = view;
  for (int64_t pixel = 0; pixel < patches.count; ++pixel) {
    float *to = patches[pixel];
    // What a last vector writes too much, the next tap replaces or the row's spare line takes.
    for (int64_t tap = 0; tap < table.taps; ++tap, to += depth) {
      const Bf16 *from = table[pixel][tap] + firstChannel;
      for (int64_t channel = 0; channel < depth; channel += kLanes) {
        const Floats high = load(from + channel);
        hn::StoreU(table.toLowPart == 0 ? high : high + load(from + channel + table.toLowPart),
                   kFloats, to + channel);
      }
    }
  }
}

void sumTaps(const TapTable &table, int64_t depth, const float *weights, const float *bias,
             const Rows &sums) {
  const int64_t width = padded(sums.channels), taps = table.taps;
  for (int64_t first = 0; first < sums.count; first += kRowGroup) {
    const Bf16 *const *rows = table[first];
    for (int64_t channel = 0; channel < width; channel += kLanes) {
      const float *weight = weights + channel / kLine * taps * depth * kLine + channel % kLine;
      Floats totals[kRowGroup];
      for (Floats &total : totals)
        total = load(bias + channel);
      for (int64_t tap = 0; tap < taps; ++tap) {
        for (int64_t at = channel; at < depth * width; at += width, weight += kLine) {
          const Floats factor = load(weight);
          for (int64_t i = 0; i < kRowGroup; ++i)
            totals[i] = hn::MulAdd(load(rows[i * taps + tap] + at), factor, totals[i]);
        }
      }
      for (int64_t i = 0; i < kRowGroup; ++i)
        if (first + i < sums.count)
          store(totals[i], sums[first + i] + channel);
    }
  }
}

} // namespace
} // namespace npuvae::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npuvae::cpu {

HWY_EXPORT(gatherTaps);
HWY_EXPORT(sumTaps);

void gatherTaps(const TapTable &table, int64_t firstChannel, int64_t depth, const Rows &patches) {
  HWY_DYNAMIC_DISPATCH(gatherTaps)(table, firstChannel, depth, patches);
}

void sumTaps(const TapTable &table, int64_t depth, const float *weights, const float *bias,
             const Rows &sums) {
  HWY_DYNAMIC_DISPATCH(sumTaps)(table, depth, weights, bias, sums);
}

} // namespace npuvae::cpu
#endif
