#include "meta/diff/surroundings.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

namespace npuvae::meta {
namespace {

/// The hash of the op at the other end, which output is read, and as which input.
using Edge = std::array<size_t, 3>;

Edge edgeTo(const Node &reader, size_t input, size_t otherEnd) {
  return {otherEnd, reader.inputs[input].port, reader.isCommutative() ? 0 : input};
}

size_t hashOf(const Node &node, std::vector<Edge> edges) {
  std::ranges::sort(edges);
  std::string description = fmt::format("{} {}", node.op->type, edges);
  for (const auto &[name, attribute] : node.op->attributes)
    description += fmt::format("{}{}", name, attribute.values);
  for (const auto *tensors : {&node.constants, &node.outputs})
    for (const TensorEntry *tensor : *tensors)
      description += fmt::format("{}{}", tensor->dtype, tensor->shape);
  return std::hash<std::string>()(description);
}

} // namespace

std::vector<size_t> hashUpstream(const DataflowGraph &graph) {
  std::vector<size_t> hashes;
  for (const Node &node : graph.nodes) {
    std::vector<Edge> edges;
    for (size_t input = 0; input < node.inputs.size(); ++input) {
      const auto producer = node.inputs[input].node;
      edges.push_back(edgeTo(node, input, producer ? hashes[*producer] : 0));
    }
    hashes.push_back(hashOf(node, std::move(edges)));
  }
  return hashes;
}

std::vector<size_t> hashDownstream(const DataflowGraph &graph) {
  std::vector<size_t> hashes(graph.nodes.size());
  std::vector<std::vector<Edge>> edges(graph.nodes.size());
  for (size_t output = 0; output < graph.outputs.size(); ++output)
    if (const auto [producer, port] = graph.outputs[output].source; producer)
      edges[*producer].push_back({0, port, output});
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const Node &node = graph.nodes[index];
    hashes[index] = hashOf(node, std::move(edges[index]));
    for (size_t input = 0; input < node.inputs.size(); ++input)
      if (const auto producer = node.inputs[input].node)
        edges[*producer].push_back(edgeTo(node, input, hashes[index]));
  }
  return hashes;
}

} // namespace npuvae::meta
