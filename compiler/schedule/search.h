#pragma once

#include "compiler/schedule/sweep.h"

#include <map>
#include <span>

namespace npuvae::schedule {

struct TilingChoice {
  Tiling tiling;
  /// Its Estimate::cost.
  double cost;
};

/// Every tiling that fits the cores and the shims, the cheapest first. Those that make rows too
/// long for no need come last.
std::vector<TilingChoice> rankTilings(const Sweep &sweep);

/// The first choice that also fits the memtiles. That is the slow check, so it is made last.
std::optional<TilingChoice> firstRoutable(const Sweep &sweep,
                                          std::span<const TilingChoice> choices);

/// Tries every tiling of a sweep. Decoders repeat their layers, so it remembers its answers.
class TilingSearch {
public:
  /// The cheapest tiling that fits the cores and the memtiles, if any does.
  const std::optional<TilingChoice> &best(const Sweep &sweep);

private:
  std::map<Sweep, std::optional<TilingChoice>> answers_;
};

} // namespace npuvae::schedule
