#include "meta/diff/diff.h"

#include "meta/dd/op_spelling.h"
#include "meta/diff/edge_matching.h"
#include "meta/diff/op_matching.h"
#include "ops/pointwise.h"
#include "support/error_context.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>

namespace npuvae::meta {
namespace {

using Kind = Difference::Kind;
using Changes = std::vector<Change>;

void compare(Changes &changes, const std::string &what, const std::string &before,
             const std::string &after) {
  if (before != after)
    changes.push_back({what, before, after});
}

std::string typeOf(const TensorEntry &tensor) {
  return fmt::format("{} {}", tensor.dtype, fmt::join(tensor.shape, "x"));
}

std::string checksumOf(const TensorEntry &tensor) {
  return tensor.file ? tensor.file->checksum : "";
}

template <typename Map>
std::set<std::string> keysOfBoth(const Map &before, const Map &after) {
  std::set<std::string> keys;
  for (const Map *map : {&before, &after})
    for (const auto &item : *map)
      keys.insert(item.first);
  return keys;
}

void compareAttributes(Changes &changes, const Attributes &before, const Attributes &after) {
  for (const std::string &name : keysOfBoth(before, after)) {
    if (before.contains(name) && after.contains(name) && sameValue(before.at(name), after.at(name)))
      continue;
    const auto valueIn = [&](const Attributes &attributes) {
      const auto found = attributes.find(name);
      return found == attributes.end()
                 ? std::string()
                 : fmt::format("{} {}", found->second.type, fmt::join(found->second.values, ", "));
    };
    changes.push_back({"attribute " + name, valueIn(before), valueIn(after)});
  }
}

std::string describe(const DataflowGraph &graph, const Source &source) {
  if (!source.node)
    return "graph input " + graph.inputs[source.port].name;
  const std::string &name = graph.nodes[*source.node].op->name;
  return source.port == 0 ? name : fmt::format("output {} of {}", source.port, name);
}

/// The differences under one way of matching the ops.
class Comparison {
public:
  Comparison(const DataflowGraph &before, const DataflowGraph &after, Anchors anchors)
      : before_(before), after_(after), matching_(matchOps(before, after, anchors)),
        edges_(before, after, matching_) {
    pairSubgraphs();
    compareEnds("input", before.inputs, after.inputs);
    compareOps();
    compareEnds("output", before.outputs, after.outputs);
  }

  /// The likelier matching needs fewer edits to explain; among equals, fewer that matter.
  std::pair<size_t, size_t> cost() const {
    return {differences_.size() + crossedOps_, differences_.size()};
  }

  Diff finish(const DdMeta &before, const DdMeta &after) {
    for (const Subgraph &graph : before)
      if (!subgraphAfter_.contains(&graph))
        differences_.push_back({Kind::Removed, "subgraph", graph.name});
    for (const Subgraph &graph : after)
      if (const auto found = subgraphBefore_.find(&graph); found != subgraphBefore_.end())
        compareBuffers(*found->second, graph);
      else
        differences_.push_back({Kind::Added, "subgraph", graph.name});

    Diff result{std::move(differences_)};
    result.opsWithWeights = std::ranges::count_if(
        after_.nodes, [](const Node &node) { return !node.constants.empty(); });
    if (!ignored_.empty())
      result.notes.push_back(fmt::format("{} differ", fmt::join(ignored_, ", ")));
    if (unknownWeights_ > 0)
      result.notes.push_back(fmt::format(
          "the weights of {} constants are missing or packed differently, and were not compared",
          unknownWeights_));
    return result;
  }

private:
  /// Subgraphs that share the most ops are paired first.
  void pairSubgraphs() {
    std::map<std::pair<const Subgraph *, const Subgraph *>, size_t> sharedOps;
    for (size_t index = 0; index < before_.nodes.size(); ++index)
      if (const auto counterpart = matching_.afterOf[index])
        ++sharedOps[{before_.nodes[index].subgraph, after_.nodes[*counterpart].subgraph}];
    while (!sharedOps.empty()) {
      const auto best =
          std::ranges::max_element(sharedOps, {}, [](const auto &item) { return item.second; });
      const auto [old, now] = sharedOps.extract(best).key();
      if (!subgraphAfter_.contains(old) && !subgraphBefore_.contains(now)) {
        subgraphAfter_[old] = now;
        subgraphBefore_[now] = old;
      }
    }
  }

  void compareOps() {
    size_t nextOld = 0;
    const auto reportRemovedUpTo = [&](size_t end) {
      for (; nextOld < end; ++nextOld)
        if (!matching_.afterOf[nextOld])
          reportLoneOp(Kind::Removed, before_, nextOld);
    };
    for (size_t index = 0; index < after_.nodes.size(); ++index) {
      const auto counterpart = matching_.beforeOf[index];
      if (!counterpart) {
        reportLoneOp(Kind::Added, after_, index);
        continue;
      }
      ignoreIf(*counterpart < nextOld, "run order");
      reportRemovedUpTo(*counterpart);
      compareOp(before_.nodes[*counterpart], after_.nodes[index]);
    }
    reportRemovedUpTo(before_.nodes.size());
  }

  void reportLoneOp(Kind kind, const DataflowGraph &graph, size_t index) {
    const Node &node = graph.nodes[index];
    Changes changes;
    for (size_t i = 0; i < node.inputs.size(); ++i)
      changes.push_back({fmt::format("input {}", i), "", describe(graph, node.inputs[i])});
    compareAttributes(changes, {}, node.op->attributes);
    compareTensors(changes, "constant", {}, node.constants);
    compareTensors(changes, "output", {}, node.outputs);
    if (kind == Kind::Removed)
      for (Change &change : changes)
        std::swap(change.before, change.after);
    differences_.push_back({kind, "op", node.op->name, node.op->type, std::move(changes)});
  }

  void compareOp(const Node &old, const Node &now) {
    Changes changes;
    compare(changes, "type", old.op->type, now.op->type);
    if (const auto found = subgraphAfter_.find(old.subgraph);
        found == subgraphAfter_.end() || found->second != now.subgraph)
      changes.push_back({"subgraph", old.subgraph->name, now.subgraph->name});
    compareInputs(changes, old, now);
    compareAttributes(changes, old.op->attributes, now.op->attributes);
    compareTensors(changes, "constant", old.constants, now.constants);
    compareWeights(changes, old, now);
    compareTensors(changes, "output", old.outputs, now.outputs);
    ignoreIf(old.op->name != now.op->name || old.op->constants != now.op->constants ||
                 old.op->outputs != now.op->outputs,
             "names");
    if (changes.empty())
      return;
    compare(changes, "name", old.op->name, now.op->name);
    differences_.push_back(
        {Kind::Changed, "op", now.op->name, now.op->type, std::move(changes), old.op->name});
  }

  void compareInputs(Changes &changes, const Node &old, const Node &now) {
    const auto changesTo = [&](const std::vector<Source> &inputs) {
      Changes found;
      for (size_t i = 0; i < std::max(old.inputs.size(), inputs.size()); ++i) {
        const bool inOld = i < old.inputs.size();
        const bool inNew = i < inputs.size();
        if (!inOld || !inNew || !edges_.same(old.inputs[i], inputs[i]))
          found.push_back({fmt::format("input {}", i),
                           inOld ? describe(before_, old.inputs[i]) : "",
                           inNew ? describe(after_, inputs[i]) : ""});
      }
      return found;
    };
    Changes found = changesTo(now.inputs);
    if (now.isCommutative())
      if (Changes swapped = changesTo({now.inputs.rbegin(), now.inputs.rend()});
          swapped.size() < found.size()) {
        found = std::move(swapped);
        ignored_.insert(now.op->type == ops::Binary{ops::BinaryKind::Add}.row().opType
                            ? "operand order of additions"
                            : "operand order of products");
      }
    changes.insert(changes.end(), found.begin(), found.end());
  }

  void compareTensors(Changes &changes, const std::string &role,
                      const std::vector<const TensorEntry *> &old,
                      const std::vector<const TensorEntry *> &now) {
    for (size_t i = 0; i < std::max(old.size(), now.size()); ++i) {
      const std::string what = fmt::format("{} {}", role, i);
      const std::string oldType = i < old.size() ? typeOf(*old[i]) : "";
      const std::string newType = i < now.size() ? typeOf(*now[i]) : "";
      compare(changes, what, oldType, newType);
      if (oldType != newType)
        continue;
      ignoreIf(old[i]->offset != now[i]->offset, "offsets");
      // A constant's size follows from its packing, and shows in the size of its buffer.
      if (role == "constant")
        ignoreIf(old[i]->sizeInBytes != now[i]->sizeInBytes, "packed sizes of constants");
      else
        compareSizes(changes, "bytes of " + what, old[i]->sizeInBytes, now[i]->sizeInBytes);
    }
  }

  void compareWeights(Changes &changes, const Node &old, const Node &now) {
    const size_t unknownBefore = unknownWeights_;
    for (size_t i = 0; i < std::min(old.constants.size(), now.constants.size()); ++i) {
      const TensorEntry &oldTensor = *old.constants[i];
      const TensorEntry &newTensor = *now.constants[i];
      if (typeOf(oldTensor) != typeOf(newTensor))
        continue;
      if (checksumOf(oldTensor).empty() || checksumOf(newTensor).empty() ||
          oldTensor.sizeInBytes != newTensor.sizeInBytes)
        ++unknownWeights_;
      else if (checksumOf(oldTensor) != checksumOf(newTensor))
        changes.push_back({"weights " + now.op->constants[i], "crc32 " + checksumOf(oldTensor),
                           "crc32 " + checksumOf(newTensor), i});
    }
    // Without weights, only names tell twins such as the query and key projections apart.
    const auto isOldOp = [&](const OpEntry &op) {
      return op.name == old.op->name && op.constants == old.op->constants;
    };
    if (changes.empty() && unknownWeights_ > unknownBefore && !isOldOp(*now.op) &&
        std::ranges::any_of(now.subgraph->ops, isOldOp))
      ++crossedOps_;
  }

  void compareEnds(const std::string &subject, const std::vector<GraphTensor> &old,
                   const std::vector<GraphTensor> &now) {
    for (size_t i = now.size(); i < old.size(); ++i)
      differences_.push_back({Kind::Removed, subject, old[i].name});
    for (size_t i = old.size(); i < now.size(); ++i)
      differences_.push_back({Kind::Added, subject, now[i].name});
    for (size_t i = 0; i < std::min(old.size(), now.size()); ++i) {
      Changes changes;
      // An output's type is reported with the op that writes it.
      if (subject == "input")
        compareTensors(changes, "tensor", {old[i].entry}, {now[i].entry});
      if (!edges_.same(old[i].source, now[i].source))
        changes.push_back(
            {"source", describe(before_, old[i].source), describe(after_, now[i].source)});
      ignoreIf(old[i].name != now[i].name, "names");
      if (!changes.empty())
        differences_.push_back({Kind::Changed, subject, now[i].name, "", std::move(changes)});
    }
  }

  void compareBuffers(const Subgraph &old, const Subgraph &now) {
    ignoreIf(old.name != now.name, "names");
    for (const std::string &label : keysOfBoth(old.buffers, now.buffers)) {
      const auto sizeIn = [&](const Subgraph &graph) {
        return graph.buffers.contains(label) ? graph.buffers.at(label).size : 0;
      };
      Changes changes;
      compareSizes(changes, "bytes", sizeIn(old), sizeIn(now));
      if (!changes.empty())
        differences_.push_back({Kind::Changed, "buffer",
                                now.name.empty() ? label : now.name + '/' + label, "",
                                std::move(changes)});
    }
  }

  static void compareSizes(Changes &changes, const std::string &what, int64_t old, int64_t now) {
    compare(changes, what, std::to_string(old), std::to_string(now));
  }

  void ignoreIf(bool differs, const char *what) {
    if (differs)
      ignored_.insert(what);
  }

  const DataflowGraph &before_;
  const DataflowGraph &after_;
  Matching matching_;
  EdgeMatching edges_;
  std::map<const Subgraph *, const Subgraph *> subgraphAfter_;
  std::map<const Subgraph *, const Subgraph *> subgraphBefore_;
  std::vector<Difference> differences_;
  std::set<std::string> ignored_;
  size_t unknownWeights_ = 0;
  /// Ops that pass for unchanged, paired with another though still there under their own names.
  size_t crossedOps_ = 0;
};

} // namespace

Diff diff(const DdMeta &before, const DdMeta &after) {
  const auto oldGraph = within("the first op list", [&] { return DataflowGraph(before); });
  const auto newGraph = within("the second op list", [&] { return DataflowGraph(after); });
  // Names are the best evidence when they are kept, and mislead when an exporter renumbers them.
  std::array comparisons = {Comparison(oldGraph, newGraph, Anchors::Names),
                            Comparison(oldGraph, newGraph, Anchors::None),
                            Comparison(oldGraph, newGraph, Anchors::Surroundings)};
  return std::ranges::min_element(comparisons, {}, &Comparison::cost)->finish(before, after);
}

} // namespace npuvae::meta
