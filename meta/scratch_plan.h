#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace npuvae::meta {

/// A tensor that is written by op number `first` and last read by op number `last`.
struct Lifetime {
  int64_t bytes;
  int64_t first;
  int64_t last;
};

struct ScratchPlan {
  /// One for each lifetime, a multiple of 64.
  std::vector<int64_t> offsets;
  int64_t bytes;
};

/// Places the largest tensors first, each in the lowest gap that is free throughout its life.
ScratchPlan planScratch(std::span<const Lifetime> lifetimes);

} // namespace npuvae::meta
