#include "compiler/schedule/pattern.h"

#include "support/integer_math.h"

namespace npuvae::schedule {
namespace {

using namespace device;

/// The same walk with the fewest axes.
Pattern simplify(const Pattern &pattern) {
  Pattern merged;
  for (const Axis &axis : pattern) {
    if (axis.count == 1)
      continue;
    if (!merged.empty() && axis.step == merged.back().count * merged.back().step)
      merged.back().count *= axis.count;
    else
      merged.push_back(axis);
  }
  return merged;
}

int64_t countOf(const Pattern &pattern) {
  int64_t count = 1;
  for (const Axis &axis : pattern)
    count *= axis.count;
  return count;
}

} // namespace

Pattern operator+(Pattern inner, const Pattern &outer) {
  inner.insert(inner.end(), outer.begin(), outer.end());
  return inner;
}

std::optional<Descriptor> describe(const Pattern &pattern, TileKind kind) {
  const TileSpec &spec = specOf(kind);
  Pattern axes = simplify(pattern);
  Descriptor descriptor{.length = countOf(axes)};
  for (size_t d = 0; d < axes.size(); ++d) {
    if (d == spec.dimensions)
      return std::nullopt;
    descriptor.dimensions[d].step = axes[d].step;
    if (d + 1 == axes.size())
      break;
    // An inner axis that is too long for its wrap field becomes two.
    const Axis whole = axes[d];
    const int64_t wrap = largestDivisor(whole.count, spec.maxWrap);
    descriptor.dimensions[d].wrap = wrap;
    if (wrap != whole.count)
      axes.insert(axes.begin() + d + 1, {whole.count / wrap, whole.step * wrap});
  }
  return findOverflow(descriptor, kind) ? std::nullopt : std::optional(descriptor);
}

std::optional<RepeatedDescriptor> describeRuns(const Pattern &once, const Pattern &across) {
  std::optional<Descriptor> descriptor = describe(once, TileKind::Shim);
  Pattern moving = simplify(across);
  const int64_t runs = countOf(moving);
  if (!moving.empty() && moving.back().step == 0)
    moving.pop_back();
  if (!descriptor || runs > kMaxRuns || moving.size() > 1)
    return std::nullopt;
  if (!moving.empty())
    descriptor->iteration = {.wrap = moving[0].count, .step = moving[0].step};
  if (findOverflow(*descriptor, TileKind::Shim))
    return std::nullopt;
  return RepeatedDescriptor{*descriptor, runs};
}

std::optional<RepeatedDescriptor> describeRuns(const Pattern &pattern) {
  const Pattern axes = simplify(pattern);
  for (auto split = axes.end(); split != axes.begin(); --split)
    if (auto repeated = describeRuns({axes.begin(), split}, {split, axes.end()}))
      return repeated;
  return std::nullopt;
}

} // namespace npuvae::schedule
