#include "meta/diff/dataflow_graph.h"

#include "ops/pointwise.h"
#include "support/error.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

namespace npuvae::meta {
namespace {

std::vector<const TensorEntry *> entriesOf(const Subgraph &graph,
                                           const std::vector<std::string> &names) {
  std::vector<const TensorEntry *> entries;
  entries.reserve(names.size());
  for (const std::string &name : names)
    entries.push_back(&graph.tensors.at(name));
  return entries;
}

/// What orders the operands of a sum or a product. The longer branch comes first, so that a change
/// to a short cut leaves the trunk where it is.
struct Rank {
  int64_t negatedDepth = 0;
  /// A hash of the op and all that it depends on.
  size_t ancestry = 0;

  friend auto operator<=>(const Rank &, const Rank &) = default;
};

std::vector<Rank> rank(const std::vector<Node> &nodes) {
  std::vector<Rank> ranks;
  for (const Node &node : nodes) {
    int64_t negatedDepth = 0;
    std::vector<size_t> parents;
    for (const Source &source : node.inputs) {
      const Rank parent = source.node ? ranks[*source.node] : Rank();
      negatedDepth = std::min(negatedDepth, parent.negatedDepth);
      parents.push_back(parent.ancestry + source.port);
    }
    if (node.isCommutative())
      std::ranges::sort(parents);
    std::string description = fmt::format("{} {}", node.op->type, parents);
    for (const auto *tensors : {&node.constants, &node.outputs})
      for (const TensorEntry *tensor : *tensors)
        description +=
            fmt::format("{}{}", tensor->shape, tensor->file ? tensor->file->checksum : "");
    ranks.push_back({negatedDepth - 1, std::hash<std::string>()(description)});
  }
  return ranks;
}

} // namespace

bool Node::isCommutative() const {
  return findRow(ops::kBinaryTable, &ops::BinaryRow::opType, op->type) != nullptr;
}

DataflowGraph::DataflowGraph(const DdMeta &meta) {
  std::map<std::string, Source> sources;
  std::set<std::string> passedOn;
  for (const Subgraph &graph : meta) {
    const auto sourceOf = [&](const std::string &name) {
      const auto [place, isNew] = sources.try_emplace(name, Source{std::nullopt, inputs.size()});
      if (isNew)
        inputs.push_back({name, &graph.tensors.at(name), place->second});
      return place->second;
    };
    for (const std::string &name : graph.tensorsIn("in"))
      if (sourceOf(name).node)
        passedOn.insert(name);
    for (const OpEntry &op : graph.ops) {
      Node node{&graph, &op, {}, entriesOf(graph, op.constants), entriesOf(graph, op.outputs)};
      for (const std::string &name : op.inputs)
        node.inputs.push_back(sourceOf(name));
      for (size_t port = 0; port < op.outputs.size(); ++port) {
        const Source source{nodes.size(), port};
        if (!sources.try_emplace(op.outputs[port], source).first->second.node)
          throw Error(R"("{}" is read before the op "{}" writes it)", op.outputs[port], op.name);
        sources[op.outputs[port]] = source;
      }
      nodes.push_back(std::move(node));
    }
    for (const std::string &name : graph.tensorsIn("out"))
      outputs.push_back({name, &graph.tensors.at(name), sourceOf(name)});
  }
  std::erase_if(outputs, [&](const GraphTensor &output) { return passedOn.contains(output.name); });
}

std::vector<size_t> DataflowGraph::canonicalOrder() const {
  const std::vector<Rank> ranks = rank(nodes);
  const auto rankOf = [&](size_t index) { return std::pair(ranks[index], index); };
  const auto producersOf = [&](const Node &node) {
    std::vector<size_t> producers;
    for (const Source &source : node.inputs)
      if (source.node)
        producers.push_back(*source.node);
    if (node.isCommutative())
      std::ranges::sort(producers, {}, rankOf);
    return producers;
  };

  // Depth first from the outputs, then from whatever feeds none of them.
  std::vector<size_t> stack(nodes.size());
  std::iota(stack.begin(), stack.end(), 0);
  std::ranges::sort(stack, std::greater(), rankOf);
  for (size_t i = outputs.size(); i-- > 0;)
    if (const auto node = outputs[i].source.node)
      stack.push_back(*node);

  enum class State : uint8_t { New, Open, Done };
  std::vector<State> states(nodes.size(), State::New);
  std::vector<size_t> order;
  while (!stack.empty()) {
    const size_t index = stack.back();
    if (states[index] == State::New) {
      states[index] = State::Open;
      const std::vector<size_t> producers = producersOf(nodes[index]);
      stack.insert(stack.end(), producers.rbegin(), producers.rend());
      continue;
    }
    stack.pop_back();
    if (std::exchange(states[index], State::Done) == State::Open)
      order.push_back(index);
  }
  return order;
}

} // namespace npuvae::meta
