#include "meta/diff/op_matching.h"

#include "meta/diff/surroundings.h"
#include "support/error.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

namespace npuvae::meta {
namespace {

/// The alignment keeps a byte for each pair of ops.
constexpr size_t kMaxOps = 20'000;

/// What can show that two ops are the same one, mostly as hashes.
struct Traits {
  size_t node;
  size_t type;
  size_t name;
  size_t tensorTypes;
  /// Zero without known weights.
  size_t weights;
  bool inMainSubgraph;
};

Traits traitsOf(const DataflowGraph &graph, size_t index) {
  const Node &node = graph.nodes[index];
  std::string tensorTypes;
  std::string weights;
  for (const auto *tensors : {&node.constants, &node.outputs})
    for (const TensorEntry *tensor : *tensors) {
      tensorTypes += fmt::format("{}{}", tensor->dtype, tensor->shape);
      weights += tensor->file ? tensor->file->checksum : "";
    }
  const std::hash<std::string> hash;
  return {index,
          hash(node.op->type),
          hash(node.op->name),
          hash(tensorTypes),
          weights.empty() ? 0 : hash(weights),
          2 * node.subgraph->ops.size() > graph.nodes.size()};
}

std::vector<Traits> unmatched(const DataflowGraph &graph,
                              const std::vector<std::optional<size_t>> &counterparts) {
  if (graph.nodes.size() > kMaxOps)
    throw Error("cannot compare a graph of {} ops; the limit is {}", graph.nodes.size(), kMaxOps);
  std::vector<Traits> traits;
  for (const size_t index : graph.canonicalOrder())
    if (!counterparts[index])
      traits.push_back(traitsOf(graph, index));
  return traits;
}

bool sameWeights(const Traits &before, const Traits &after) {
  return before.weights != 0 && before.weights == after.weights;
}

/// Zero for ops that must not be paired.
int64_t similarity(const Traits &before, const Traits &after) {
  if (before.type != after.type)
    return 0;
  const int signs = 1 + (before.tensorTypes == after.tensorTypes) + sameWeights(before, after);
  const int hints = (before.name == after.name) + (before.inMainSubgraph == after.inMainSubgraph);
  // The hints of all ops together count for less than one sign, so they only break ties.
  return signs * int64_t{2 * kMaxOps + 1} + hints;
}

void pair(Matching &matching, size_t before, size_t after) {
  matching.afterOf[before] = after;
  matching.beforeOf[after] = before;
}

/// Needleman-Wunsch: the order-keeping pairs with the largest total similarity.
void align(const std::vector<Traits> &before, const std::vector<Traits> &after,
           Matching &matching) {
  enum class Step : uint8_t { SkipBefore, SkipAfter, Pair };
  std::vector<Step> steps(before.size() * after.size());
  std::vector<int64_t> above(after.size() + 1);
  std::vector<int64_t> row(after.size() + 1);
  for (size_t i = 0; i < before.size(); ++i) {
    for (size_t j = 0; j < after.size(); ++j) {
      const int64_t skipping = std::max(above[j + 1], row[j]);
      const int64_t pairing = above[j] + similarity(before[i], after[j]);
      const Step skip = above[j + 1] >= row[j] ? Step::SkipBefore : Step::SkipAfter;
      steps[i * after.size() + j] = pairing > skipping ? Step::Pair : skip;
      row[j + 1] = std::max(pairing, skipping);
    }
    std::swap(above, row);
  }
  for (size_t i = before.size(), j = after.size(); i > 0 && j > 0;) {
    const Step step = steps[(i - 1) * after.size() + j - 1];
    if (step == Step::Pair)
      pair(matching, before[i - 1].node, after[j - 1].node);
    i -= step != Step::SkipAfter;
    j -= step != Step::SkipBefore;
  }
}

/// Pairs the unmatched ops whose hash is that of no other unmatched op in either graph.
void pairUnique(const std::vector<size_t> &before, const std::vector<size_t> &after,
                Matching &matching) {
  std::map<size_t, std::pair<std::vector<size_t>, std::vector<size_t>>> opsByHash;
  for (size_t node = 0; node < before.size(); ++node)
    if (!matching.afterOf[node])
      opsByHash[before[node]].first.push_back(node);
  for (size_t node = 0; node < after.size(); ++node)
    if (!matching.beforeOf[node])
      opsByHash[after[node]].second.push_back(node);
  for (const auto &[hash, ops] : opsByHash)
    if (ops.first.size() == 1 && ops.second.size() == 1)
      pair(matching, ops.first[0], ops.second[0]);
}

bool readCorrespondingOps(const Node &before, const Node &after, const Matching &matching) {
  const auto corresponds = [&](const Source &from, const Source &to) {
    return from.port == to.port && from.node.has_value() == to.node.has_value() &&
           (!from.node || matching.afterOf[*from.node] == to.node);
  };
  return std::ranges::equal(before.inputs, after.inputs, corresponds) ||
         ((before.isCommutative() || after.isCommutative()) &&
          std::equal(before.inputs.begin(), before.inputs.end(), after.inputs.rbegin(),
                     after.inputs.rend(), corresponds));
}

/// Pairs the ops that lie between paired ones. This tells twins, such as the query and key
/// projections, apart by which input of their reader they are.
void pairEnclosed(const DataflowGraph &before, const DataflowGraph &after, Matching &matching) {
  for (size_t reader = 0; reader < before.nodes.size(); ++reader) {
    const auto counterpart = matching.afterOf[reader];
    if (!counterpart || before.nodes[reader].isCommutative())
      continue;
    const std::vector<Source> &old = before.nodes[reader].inputs;
    const std::vector<Source> &now = after.nodes[*counterpart].inputs;
    for (size_t i = 0; i < std::min(old.size(), now.size()); ++i) {
      const auto from = old[i].node, to = now[i].node;
      if (from && to && !matching.afterOf[*from] && !matching.beforeOf[*to] &&
          readCorrespondingOps(before.nodes[*from], after.nodes[*to], matching))
        pair(matching, *from, *to);
    }
  }
}

} // namespace

Matching matchOps(const DataflowGraph &before, const DataflowGraph &after, Anchors anchors) {
  Matching matching;
  matching.afterOf.resize(before.nodes.size());
  matching.beforeOf.resize(after.nodes.size());
  const auto pairWhere = [&](const auto &isSameOp) {
    const std::vector<Traits> candidates = unmatched(after, matching.beforeOf);
    for (const Traits &old : unmatched(before, matching.afterOf)) {
      const auto found = std::ranges::find_if(candidates, [&](const Traits &candidate) {
        return !matching.beforeOf[candidate.node] && isSameOp(old, candidate);
      });
      if (found != candidates.end())
        pair(matching, old.node, found->node);
    }
  };
  const auto sameName = [](const Traits &old, const Traits &now) { return old.name == now.name; };
  // An op of another type that reads from the same ops has replaced the old one.
  const auto samePlace = [&](const Traits &old, const Traits &now) {
    return readCorrespondingOps(before.nodes[old.node], after.nodes[now.node], matching);
  };

  if (anchors == Anchors::Names)
    pairWhere(sameName);
  if (anchors == Anchors::Surroundings) {
    pairUnique(hashUpstream(before), hashUpstream(after), matching);
    pairUnique(hashDownstream(before), hashDownstream(after), matching);
    pairEnclosed(before, after, matching);
  }
  align(unmatched(before, matching.afterOf), unmatched(after, matching.beforeOf), matching);
  // What is left has moved, changed its type, or has no counterpart.
  pairWhere(sameWeights);
  pairWhere(samePlace);
  return matching;
}

} // namespace npuvae::meta
