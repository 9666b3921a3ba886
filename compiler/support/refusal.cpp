#include "compiler/support/refusal.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/StringExtras.h>

#include <map>
#include <set>

namespace npuvae::compiler {
namespace {

/// Two reasons are of one kind if they differ only in their numbers and in the tensors they name.
std::string kindOfReason(llvm::StringRef reason) {
  std::string kind;
  while (!reason.empty()) {
    // Any other quoted word is an attribute or its value, which tells refusals apart.
    if (reason.front() == '\'' && (kind.empty() || kind.ends_with("(") ||
                                   kind.ends_with("reads ") || kind.ends_with("input "))) {
      reason = reason.drop_front().split('\'').second;
      continue;
    }
    if (!llvm::isDigit(reason.front()))
      kind += reason.front();
    reason = reason.drop_front();
  }
  return kind;
}

struct Group {
  const Refusal *example;
  std::set<std::string> nodes;
};

} // namespace

std::string summarizeRefusals(const std::vector<Refusal> &refusals, int64_t unjudged) {
  using Key = std::pair<std::string, std::string>;
  llvm::MapVector<Key, Group, std::map<Key, unsigned>> groups;
  for (const Refusal &refusal : refusals) {
    const Key key = {refusal.op,
                     refusal.node.empty() ? refusal.reason : kindOfReason(refusal.reason)};
    groups.insert({key, {&refusal, {}}}).first->second.nodes.insert(refusal.node);
  }
  std::string text;
  for (const auto &[example, nodes] : llvm::make_second_range(groups)) {
    text += "\n  " + example->text();
    if (nodes.size() > 1 || (!example->blamesOp && !example->op.empty()))
      text += fmt::format(" ({} {}{}node{})", nodes.size(), example->op,
                          example->op.empty() ? "" : " ", nodes.size() > 1 ? "s" : "");
  }
  if (unjudged > 0)
    text += fmt::format("\n  {} later node(s) could be judged only by their type and attributes",
                        unjudged);
  return text;
}

} // namespace npuvae::compiler
