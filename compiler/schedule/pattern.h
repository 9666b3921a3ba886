// Strided walks through memory, and how they fit a DMA descriptor.
#pragma once

#include "device/descriptor.h"

#include <vector>

namespace npuvae::schedule {

/// The step is in words. A step of 0 repeats what lies inside.
struct Axis {
  int64_t count;
  int64_t step;

  friend bool operator==(const Axis &, const Axis &) = default;
};

/// The innermost axis comes first.
using Pattern = std::vector<Axis>;

constexpr int64_t toWords(int64_t bytes) {
  return bytes / device::kWordBytes;
}

constexpr Axis contiguous(int64_t bytes) {
  return {toWords(bytes), 1};
}

constexpr Axis every(int64_t stepBytes, int64_t count) {
  return {count, toWords(stepBytes)};
}

Pattern operator+(Pattern inner, const Pattern &outer);

/// One descriptor at address 0 that walks the pattern, if the tile's fields can hold it.
std::optional<device::Descriptor> describe(const Pattern &pattern, device::TileKind kind);

/// A shim descriptor and how often its task must run.
struct RepeatedDescriptor {
  device::Descriptor descriptor;
  int64_t runs;
};

/// Each run walks `once`; the descriptor's iteration and the task's run count cover `across`.
std::optional<RepeatedDescriptor> describeRuns(const Pattern &once, const Pattern &across);

/// Splits the pattern into runs anywhere, which only a descriptor that is alone in its task may do.
std::optional<RepeatedDescriptor> describeRuns(const Pattern &pattern);

} // namespace npuvae::schedule
