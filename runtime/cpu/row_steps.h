#pragma once

#include "runtime/cpu/jobs.h"

namespace npuvae::cpu {

/// Applies steps to `rows`, which are a tensor's rows from `first` on, and gives the outcome.
/// Products and Widen move the rows to and from `spare`; both places have room for the widest rows.
/// Here and below, the rows that lie `ahead` of these in memory are prefetched. Zero means the
/// next.
Rows applySteps(std::span<const Step> steps, const Addresses &addresses, int64_t first, Rows rows,
                float *spare = nullptr, int64_t ahead = 0);

/// Fills `rows` from the source's row `first` on, and applies the source's steps as above.
Rows readSource(const Source &source, const Addresses &addresses, int64_t first, const Rows &rows,
                float *spare = nullptr, int64_t ahead = 0);

/// readSource for `rows`, then storeSlices of their first `depth` channels. No step is a product.
void readSourceAsSlices(const Source &source, const Addresses &addresses, int64_t first,
                        const Rows &rows, int64_t ahead, int64_t depth, Bf16 *to,
                        int64_t sliceStride);

/// applySteps, then writeMatrix. No step is a product.
void finishRows(std::span<const Step> steps, const Addresses &addresses, int64_t first,
                const Rows &rows, const Matrix &matrix, int64_t ahead);

/// Stores rows that hold values of the matrix's format, from its row `first` on.
void writeMatrix(const Rows &rows, const Addresses &addresses, const Matrix &matrix, int64_t first,
                 int64_t ahead = 0);

} // namespace npuvae::cpu
