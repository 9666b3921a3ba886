// A list of indices into one axis. Padding, slicing and repeating each take a few runs, whatever
// the extent.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace npuvae::ops {

/// `count` indices that start at `first` and lie `step` apart, each taken `repeats` times in a row.
struct IndexRun {
  int64_t first;
  int64_t count;
  int64_t step = 1;
  int64_t repeats = 1;

  friend bool operator==(const IndexRun &, const IndexRun &) = default;
};

struct IndexRuns {
  std::vector<IndexRun> runs;

  static IndexRuns of(std::span<const int64_t> indices);
  /// Every index of an axis, in order.
  static IndexRuns all(int64_t extent) { return {{{0, extent}}}; }

  /// The IR and meta.json list the four numbers of each run. Throws if the last is cut short.
  static IndexRuns fromNumbers(std::span<const int64_t> numbers);
  std::vector<int64_t> numbers() const;

  /// Throws unless there are indices, and all lie in such an axis. The methods below rely on it.
  void requireWithin(int64_t extent) const;

  int64_t size() const;
  std::vector<int64_t> indices() const;

  friend bool operator==(const IndexRuns &, const IndexRuns &) = default;
};

} // namespace npuvae::ops
