#pragma once

#include "meta/diff/op_matching.h"

#include <set>

namespace npuvae::meta {

/// Compares edges by following them back through ops that the other graph lacks. That keeps an
/// inserted op from also being a change to each op that reads it.
class EdgeMatching {
public:
  EdgeMatching(const DataflowGraph &before, const DataflowGraph &after, const Matching &matching);

  bool same(const Source &before, const Source &after) const;

private:
  class Origins {
  public:
    /// `sharedIds` gives each matched node a number that its counterpart has too.
    Origins(const DataflowGraph &graph, std::vector<std::optional<size_t>> sharedIds);

    /// The nearest matched nodes and graph inputs that `source` comes from.
    std::set<Source> of(const Source &source) const;

  private:
    std::vector<std::optional<size_t>> sharedIds_;
    std::vector<std::set<Source>> throughUnmatched_;
  };

  Origins before_;
  Origins after_;
};

} // namespace npuvae::meta
