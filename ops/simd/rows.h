#pragma once

#include "support/integer_math.h"

namespace npuvae::cpu {

/// Floats in a cache line, and in the widest vector.
constexpr int64_t kLine = 16;

/// Every row is stored in whole lines, so no kernel has a tail. The padding holds any values.
constexpr int64_t padded(int64_t channels) {
  return roundUp(channels, kLine);
}

/// One more line than the values need keeps successive rows out of each other's cache sets.
constexpr int64_t scratchStride(int64_t channels) {
  return padded(channels) + kLine;
}

/// A view of fp32 pixels or tokens. Each starts on a cache line.
struct Rows {
  float *data;
  int64_t count;
  int64_t channels;
  int64_t stride = scratchStride(channels);

  float *operator[](int64_t row) const { return data + row * stride; }
  Rows slice(int64_t first, int64_t rows) const { return {(*this)[first], rows, channels, stride}; }
};

} // namespace npuvae::cpu
