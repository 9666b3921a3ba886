#pragma once

#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <vector>

namespace npuvae {

/// The extents of a dense tensor, outermost first.
using Shape = std::vector<int64_t>;

inline int64_t elementCount(std::span<const int64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

/// For a shape that is not yet trusted: it cannot overflow, and is exact up to 2^53.
inline double uncheckedElementCount(std::span<const int64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies());
}

} // namespace npuvae
