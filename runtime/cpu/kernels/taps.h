// Kernels for convolutions of any shape. They find each pixel's inputs in a table of pointers.
#pragma once

#include "ops/simd/matmul.h"
#include "support/bf16.h"

namespace npuvae::cpu {

/// For each pixel of a result and each tap, the stored row that the tap reads, or a row of zeros.
/// A line may be read past the end of any of them. The pixels fill whole groups of kRowGroup.
struct TapTable {
  const Bf16 *const *rows;
  int64_t taps;
  /// From a value to its low part, or 0 if it has none. Only gatherTaps reads them.
  int64_t toLowPart;

  const Bf16 *const *operator[](int64_t pixel) const { return rows + pixel * taps; }
};

/// Fills each of `patches` with `depth` channels from `firstChannel` on, of one tap after another.
void gatherTaps(const TapTable &table, int64_t firstChannel, int64_t depth, const Rows &patches);

/// Sums each channel on its own. A tap's row holds `depth` padded rows of the channels of `sums`.
/// The weights are [channel / kLine][tap][depth][kLine], and `bias` is a padded row.
void sumTaps(const TapTable &table, int64_t depth, const float *weights, const float *bias,
             const Rows &sums);

} // namespace npuvae::cpu
