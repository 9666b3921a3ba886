#include "ops/simd/matmul.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/matmul.cpp"
#include <hwy/foreach_target.h>

#include "ops/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace npuvae::cpu::HWY_NAMESPACE {
namespace {

// The sums take 24 of AVX-512's 32 registers, and 12 of the 16 that narrower targets have.
constexpr int kPanelLines = kLanes == kLine ? 4 : 1;
constexpr int kPatchRows = kLanes >= 8 ? kRowGroup : kLanes >= 4 ? kRowGroup / 2 : 1;

constexpr int kUnroll = 4;

/// A few rows of one panel of the result, over one slab of depth.
struct Patch {
  const float *left;
  int64_t leftStride;
  const float *right;
  int64_t depth;
  /// Null to start from zero.
  const float *start;
  int64_t startStride;
  float *result;
  int64_t resultStride;
  /// This patch's share of the next panel, which may have to come from main memory.
  const float *upcoming;
  int64_t upcomingStep;
};

template <int RowCount, int Lines>
HWY_INLINE void multiplyFixedPatch(const Patch patch) {
  constexpr int kVectors = Lines * kLine / kLanes;
  Floats sums[RowCount][kVectors];
  for (int row = 0; row < RowCount; ++row)
    for (int i = 0; i < kVectors; ++i)
      sums[row][i] =
          patch.start ? load(patch.start + row * patch.startStride + i * kLanes) : splat(0);

  const float *left = patch.left, *right = patch.right;
  const auto accumulate = [&](int64_t k) HWY_ATTR {
    Floats weights[kVectors];
    for (int i = 0; i < kVectors; ++i)
      weights[i] = load(right + (k * kVectors + i) * kLanes);
    for (int row = 0; row < RowCount; ++row) {
      const Floats value = splat(left[row * patch.leftStride + k]);
      for (int i = 0; i < kVectors; ++i)
        sums[row][i] = hn::MulAdd(value, weights[i], sums[row][i]);
    }
  };
  const float *upcoming = patch.upcoming;
  for (int64_t round = 0; round < patch.depth / kUnroll; ++round) {
    for (int line = 0; line < Lines; ++line, upcoming += patch.upcomingStep)
      prefetch(upcoming);
    for (int k = 0; k < kUnroll; ++k)
      accumulate(k);
    left += kUnroll;
    right += kUnroll * Lines * kLine;
  }
  for (int64_t k = 0; k < patch.depth % kUnroll; ++k)
    accumulate(k);

  for (int row = 0; row < RowCount; ++row)
    for (int i = 0; i < kVectors; ++i)
      store(sums[row][i], patch.result + row * patch.resultStride + i * kLanes);
}

template <int RowCount = kPatchRows, int Lines = kPanelLines>
void multiplyPatch(const Patch &patch, int64_t rows, int64_t lines) {
  if constexpr (RowCount > 1)
    if (rows < RowCount)
      return multiplyPatch<RowCount - 1, Lines>(patch, rows, lines);
  if constexpr (Lines > 1)
    if (lines < Lines)
      return multiplyPatch<RowCount, Lines - 1>(patch, rows, lines);
  multiplyFixedPatch<RowCount, Lines>(patch);
}

int64_t panelWidth() {
  return kPanelLines * kLine;
}

void multiply(const Rows &left, const float *right, const PackedShape &shape, const float *bias,
              const Rows &result) {
  const int64_t patches = ceilDiv(left.count, kPatchRows);
  for (int64_t k = 0; k < shape.depth; k += PackedShape::kSlab) {
    const int64_t depth = std::min(PackedShape::kSlab, shape.depth - k);
    for (int64_t column = 0; column < shape.columns; column += panelWidth()) {
      const int64_t width = std::min(panelWidth(), padded(shape.columns) - column);
      const int64_t upcomingStep = std::min(kLine, ceilDiv(kUnroll * kLine, patches));
      const float *upcoming = right + depth * width;
      for (int64_t row = 0; row < left.count; row += kPatchRows) {
        float *sums = result[row] + column;
        const float *start = k > 0 ? sums : bias ? bias + column : nullptr;
        multiplyPatch({left[row] + k, left.stride, right, depth, start, k > 0 ? result.stride : 0,
                       sums, result.stride, upcoming, upcomingStep},
                      left.count - row, width / kLine);
        upcoming += depth / kUnroll * (width / kLine) * upcomingStep;
      }
      right += depth * width;
    }
  }
}

} // namespace
} // namespace npuvae::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npuvae::cpu {

HWY_EXPORT(panelWidth);
HWY_EXPORT(multiply);

int64_t panelWidth() {
  return HWY_DYNAMIC_DISPATCH(panelWidth)();
}

void multiply(const Rows &left, const float *right, const PackedShape &shape, const float *bias,
              const Rows &result) {
  HWY_DYNAMIC_DISPATCH(multiply)(left, right, shape, bias, result);
}

} // namespace npuvae::cpu
#endif
