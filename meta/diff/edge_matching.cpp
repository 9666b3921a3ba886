#include "meta/diff/edge_matching.h"

#include <algorithm>

namespace npuvae::meta {
namespace {

std::vector<std::optional<size_t>> ownIds(std::vector<std::optional<size_t>> counterparts) {
  for (size_t index = 0; index < counterparts.size(); ++index)
    if (counterparts[index])
      counterparts[index] = index;
  return counterparts;
}

} // namespace

EdgeMatching::EdgeMatching(const DataflowGraph &before, const DataflowGraph &after,
                           const Matching &matching)
    : before_(before, ownIds(matching.afterOf)), after_(after, matching.beforeOf) {}

bool EdgeMatching::same(const Source &before, const Source &after) const {
  const std::set<Source> old = before_.of(before);
  const std::set<Source> now = after_.of(after);
  return old == now || std::ranges::find_first_of(old, now) != old.end();
}

EdgeMatching::Origins::Origins(const DataflowGraph &graph,
                               std::vector<std::optional<size_t>> sharedIds)
    : sharedIds_(std::move(sharedIds)), throughUnmatched_(graph.nodes.size()) {
  for (size_t index = 0; index < graph.nodes.size(); ++index)
    if (!sharedIds_[index])
      for (const Source &input : graph.nodes[index].inputs)
        throughUnmatched_[index].merge(of(input));
}

std::set<Source> EdgeMatching::Origins::of(const Source &source) const {
  if (!source.node)
    return {source};
  if (const auto id = sharedIds_[*source.node])
    return {Source{id, source.port}};
  return throughUnmatched_[*source.node];
}

} // namespace npuvae::meta
