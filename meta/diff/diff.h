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
  /// For changed weights: which of the op's constants they are, and their size once measured.
  std::optional<size_t> constant;
  std::optional<double> size;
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
  /// A changed op's old name.
  std::string nameBefore;
  /// The size of the change to all its constants together, once measured.
  std::optional<double> size;
};

/// What a decode costs on the NPU.
struct Cost {
  double milliseconds;
  int64_t dramBytes;
  int64_t scratchBytes;

  friend bool operator==(const Cost &, const Cost &) = default;
};

struct Diff {
  std::vector<Difference> differences;
  /// What differs without mattering, and what could not be compared.
  std::vector<std::string> notes;
  /// Before and after, if both sides have an NPU plan.
  std::optional<std::pair<Cost, Cost>> costs;
  /// The ops of the second list that have constants.
  size_t opsWithWeights = 0;
};

/// Weights are compared by the checksums in the tensors' entries.
Diff diff(const DdMeta &before, const DdMeta &after);

} // namespace npuvae::meta
