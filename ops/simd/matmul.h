#pragma once

#include "ops/simd/rows.h"

#include <algorithm>

namespace npuvae::cpu {

/// The columns that multiply() keeps in registers on this processor: a whole number of lines.
int64_t panelWidth();

/// A product's right operand in the order that multiply() reads it: slabs of depth, each cut into
/// panels of columns, each of those row by row.
struct PackedShape {
  static constexpr int64_t kSlab = 256;

  int64_t depth;
  int64_t columns;

  int64_t size() const { return depth * padded(columns); }

  int64_t offset(int64_t row, int64_t column, int64_t panel) const {
    const int64_t slabStart = row / kSlab * kSlab, panelStart = column / panel * panel;
    return slabStart * padded(columns) + panelStart * std::min(kSlab, depth - slabStart) +
           (row - slabStart) * std::min(panel, padded(columns) - panelStart) + column - panelStart;
  }
};

/// Row counts that are a multiple of this keep the registers full.
constexpr int64_t kRowGroup = 6;

/// result = bias + left * right, summed in order of depth whatever the number of rows.
/// `bias` is a padded row, or null.
void multiply(const Rows &left, const float *right, const PackedShape &shape, const float *bias,
              const Rows &result);

} // namespace npuvae::cpu
