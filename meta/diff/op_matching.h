// Deciding which op of one graph became which op of another.
#pragma once

#include "meta/diff/dataflow_graph.h"

namespace npuvae::meta {

/// For each node of one graph, its counterpart in the other.
struct Matching {
  std::vector<std::optional<size_t>> afterOf;
  std::vector<std::optional<size_t>> beforeOf;
};

/// Aligns the graphs' canonical orders as a text diff aligns lines. Names merely break
/// ties, unless `trustNames`: then ops of one name are paired first.
Matching matchOps(const DataflowGraph &before, const DataflowGraph &after, bool trustNames);

} // namespace npuvae::meta
