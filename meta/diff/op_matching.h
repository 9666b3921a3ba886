// Deciding which op of one graph became which op of another.
#pragma once

#include "meta/diff/dataflow_graph.h"

namespace npuvae::meta {

/// For each node of one graph, its counterpart in the other.
struct Matching {
  std::vector<std::optional<size_t>> afterOf;
  std::vector<std::optional<size_t>> beforeOf;
};

/// Which ops are paired before the rest are aligned.
enum class Anchors : uint8_t {
  /// Those of one name.
  Names,
  None,
  /// Those with the same graph before them, or after them. One edit leaves every other op so.
  Surroundings,
};

/// Aligns the graphs' canonical orders as a text diff aligns lines, with names to break ties.
Matching matchOps(const DataflowGraph &before, const DataflowGraph &after, Anchors anchors);

} // namespace npuvae::meta
