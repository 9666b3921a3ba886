#pragma once

#include <cstdint>

namespace npuvae {

constexpr int64_t ceilDiv(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr int64_t roundUp(int64_t value, int64_t multiple) {
  return ceilDiv(value, multiple) * multiple;
}

/// The largest divisor of `value` that is at most `limit`, and at least 1.
constexpr int64_t largestDivisor(int64_t value, int64_t limit) {
  int64_t divisor = value < limit ? value : limit;
  while (divisor > 1 && value % divisor != 0)
    --divisor;
  return divisor > 1 ? divisor : 1;
}

} // namespace npuvae
