// What differs between two op lists, whatever their names, order and offsets.
#pragma once

#include "meta/dd/dd_meta.h"

#include <string>
#include <vector>

namespace npuvae::meta {

/// One property's old and new value. An empty value means that it is absent.
struct Change {
  std::string what;
  std::string before;
  std::string after;
};

struct Difference {
  enum class Kind : uint8_t { Added, Removed, Changed };

  Kind kind;
  /// "op", "input", "output", "subgraph" or "buffer".
  std::string subject;
  /// The new name, unless it was removed.
  std::string name;
  /// An op's type.
  std::string type;
  std::vector<Change> changes;
};

struct Diff {
  std::vector<Difference> differences;
  /// What differs without mattering, and what could not be compared.
  std::vector<std::string> notes;
};

/// Weights are compared by the checksums in the tensors' entries.
Diff diff(const DdMeta &before, const DdMeta &after);

} // namespace npuvae::meta
