#pragma once

#include "runtime/cpu/jobs.h"

namespace npuvae::cpu {

/// Applies steps to `rows`, which are a tensor's rows from `first` on, and gives the outcome.
/// Products and Widen move the rows to and from `spare`; both places have room for the widest rows.
Rows applySteps(std::span<const Step> steps, const Addresses &addresses, int64_t first, Rows rows,
                float *spare = nullptr);

/// Fills `rows` from the source's row `first` on, and applies the source's steps as above.
Rows readSource(const Source &source, const Addresses &addresses, int64_t first, const Rows &rows,
                float *spare = nullptr);

/// Stores rows that hold values of the matrix's format, from its row `first` on.
void writeMatrix(const Rows &rows, const Addresses &addresses, const Matrix &matrix, int64_t first);

} // namespace npuvae::cpu
