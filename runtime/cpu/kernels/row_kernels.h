// Kernels that treat each row on its own, in place. BF16 rows are padded(channels) apart.
#pragma once

#include "ops/op_list.h"
#include "ops/simd/rows.h"
#include "support/bf16.h"

namespace npuvae::cpu {

// These prefetch the stored rows that lie `ahead` of theirs. Zero means the next ones.
void loadRows(const Bf16 *from, const Rows &rows, int64_t ahead = 0);
/// The rows hold BF16 values.
void storeRows(const Rows &rows, Bf16 *to, int64_t ahead = 0);
void binaryRows(ops::Binary function, const Bf16 *others, const Rows &rows, int64_t ahead = 0);

/// Stores BF16 values as [slice][row][bf16::kSlice]. Zeros fill the last slice.
void storeSlices(const Rows &rows, Bf16 *to, int64_t sliceStride);

/// The commonest steps before a convolution, in their order. BF16 rounding follows the SiLU.
struct Activation {
  /// As for scaleRows, or null. A SiLU follows them.
  const float *factors;
  bool roundsToBfp16;
};

/// loadRows, an Activation and storeSlices in one pass, for whole slices of channels.
void activateToSlices(const Bf16 *from, int64_t count, int64_t channels, int64_t ahead,
                      const Activation &activation, Bf16 *to, int64_t sliceStride);

/// loadRows and an Activation in one pass, for as many channels.
void activateToRows(const Bf16 *from, int64_t ahead, const Activation &activation,
                    const Rows &rows);

/// Rounds to BF16, adds the addends and rounds again unless they are null, and stores, in one pass.
void roundAndStoreRows(const Rows &rows, const Bf16 *addends, Bf16 *to, int64_t ahead);

/// `factors` is a padded row of scales followed by one of shifts.
void scaleRows(const float *factors, const Rows &rows);
void pointwiseRows(const ops::Pointwise &function, const Rows &rows);
void normalizeRows(const ops::PixelNorm &norm, const Rows &rows);
void softmaxRows(const Rows &rows);

void roundRowsToBf16(const Rows &rows, bool isSplit);
/// Replaces BF16 values with what their BFP16 blocks decode to, which are BF16 values again.
/// A block that reaches 2^111 becomes NaN, as one with an infinity does. Split blocks take
/// split values too.
void roundRowsToBfp16(const Rows &rows, bool isSplit);

/// Per channel, sums the rows' differences from the first row into `sums[0]`, and their squares
/// into `sums[1]`. Differences keep the variance accurate where the mean is far from zero.
void sumDifferences(const Bf16 *from, int64_t count, const Rows &sums);

} // namespace npuvae::cpu
