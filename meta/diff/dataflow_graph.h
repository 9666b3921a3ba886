// A dd_meta file as a graph of ops, with its subgraphs joined and its offsets forgotten.
#pragma once

#include "meta/dd/dd_meta.h"

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace npuvae::meta {

/// Where an activation comes from.
struct Source {
  /// An index into DataflowGraph::nodes; none for an input of the graph.
  std::optional<size_t> node;
  /// Which output of that node, or which input of the graph.
  size_t port;

  friend auto operator<=>(const Source &, const Source &) = default;
};

struct Node {
  const Subgraph *subgraph;
  const OpEntry *op;
  std::vector<Source> inputs;
  std::vector<const TensorEntry *> constants;
  std::vector<const TensorEntry *> outputs;

  /// Whether the order of its inputs means nothing.
  bool isCommutative() const;
};

struct GraphTensor {
  std::string name;
  const TensorEntry *entry;
  Source source;
};

/// Points into the DdMeta that it was made from.
struct DataflowGraph {
  /// Throws if an op reads what a later op writes.
  explicit DataflowGraph(const DdMeta &meta);

  /// The nodes in a run order that depends on neither their names nor their order in the file.
  std::vector<size_t> canonicalOrder() const;

  /// In the file's run order.
  std::vector<Node> nodes;
  std::vector<GraphTensor> inputs;
  std::vector<GraphTensor> outputs;
};

} // namespace npuvae::meta
