// Hashes that know an op by the graph around it. Names, run order and weights play no part.
#pragma once

#include "meta/diff/dataflow_graph.h"

namespace npuvae::meta {

/// For each node, a hash of it and all that it depends on.
std::vector<size_t> hashUpstream(const DataflowGraph &graph);

/// For each node, a hash of it and all that depends on it.
std::vector<size_t> hashDownstream(const DataflowGraph &graph);

} // namespace npuvae::meta
