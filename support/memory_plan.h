#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace npuvae {

/// A buffer that is in use from step `first` to step `last`, both included.
struct Lifetime {
  int64_t bytes;
  int64_t first = std::numeric_limits<int64_t>::max();
  int64_t last = 0;

  void include(int64_t step) {
    first = std::min(first, step);
    last = std::max(last, step);
  }
};

struct MemoryPlan {
  /// One for each lifetime, a multiple of 64.
  std::vector<int64_t> offsets;
  int64_t bytes;
};

/// Places the largest buffers first, each in the lowest gap that is free throughout its life.
MemoryPlan planMemory(std::span<const Lifetime> lifetimes);

} // namespace npuvae
