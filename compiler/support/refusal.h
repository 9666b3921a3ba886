#pragma once

#include "support/error.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

namespace npuvae::compiler {

/// Why one node of a model cannot be compiled.
struct Refusal {
  /// Empty if no node is at fault.
  std::string node;
  /// The node's type as its source spells it, such as "Conv". Empty if the source does not say.
  std::string op;
  std::string reason;
  /// Whether the node itself is refused. Otherwise its op is known, but not in this place.
  bool blamesOp = false;

  std::string text() const {
    return (node.empty() ? "" : "'" + node + "': ") + (blamesOp ? op + ": " : "") + reason;
  }
};

inline std::string joinRefusals(const std::vector<Refusal> &refusals, std::string_view separator) {
  std::vector<std::string> lines(refusals.size());
  std::ranges::transform(refusals, lines.begin(), &Refusal::text);
  return fmt::format("{}", fmt::join(lines, separator));
}

/// A line for each op and kind of reason, with its first node and how many there are. `unjudged`
/// counts the nodes whose inputs a refusal has left unknown.
std::string summarizeRefusals(const std::vector<Refusal> &refusals, int64_t unjudged);

/// Its text is the heading, and then the summary.
class RefusedModel : public Error {
public:
  RefusedModel(std::string_view heading, const std::vector<Refusal> &refusals, int64_t unjudged = 0)
      : Error("{}:{}", heading, summarizeRefusals(refusals, unjudged)),
        refusals_(std::make_shared<const std::vector<Refusal>>(refusals)) {}

  const std::vector<Refusal> &refusals() const { return *refusals_; }

private:
  /// Shared, since copying an exception must not throw.
  std::shared_ptr<const std::vector<Refusal>> refusals_;
};

} // namespace npuvae::compiler
