#pragma once

#include "compiler/schedule/sweep.h"

#include <map>

namespace npuvae::schedule {

struct TilingChoice {
  Tiling tiling;
  double cycles;
};

/// Tries every tiling of a sweep. Decoders repeat their layers, so it remembers its answers.
class TilingSearch {
public:
  /// The cheapest that fits the cores and the memtiles, if any does.
  const std::optional<TilingChoice> &best(const Sweep &sweep);

private:
  std::map<Sweep, std::optional<TilingChoice>> answers_;
};

} // namespace npuvae::schedule
