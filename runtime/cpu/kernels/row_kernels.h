// Kernels that treat each row on its own, in place. BF16 rows are padded(channels) apart.
#pragma once

#include "ops/pointwise.h"
#include "ops/simd/rows.h"
#include "support/bf16.h"

namespace npuvae::cpu {

void loadRows(const Bf16 *from, const Rows &rows);
/// The rows hold BF16 values.
void storeRows(const Rows &rows, Bf16 *to);
void binaryRows(ops::Binary function, const Bf16 *others, const Rows &rows);

/// `factors` is a padded row of scales followed by one of shifts.
void scaleRows(const float *factors, const Rows &rows);
void pointwiseRows(const ops::Pointwise &function, const Rows &rows);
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
