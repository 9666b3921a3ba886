#include "compiler/dialect/nn/transforms/frame_split.h"

#include <algorithm>
#include <ranges>

namespace npuvae::nn {

AxisSplit &AxisSplit::append(Factor factor) {
  if (!factors_.empty() && factors_.back().countsFrames == factor.countsFrames)
    factors_.back().extent *= factor.extent;
  else if (factor.extent > 1)
    factors_.push_back(factor);
  return *this;
}

int64_t AxisSplit::productOf(bool countsFrames) const {
  int64_t product = 1;
  for (const Factor &factor : factors_)
    product *= factor.countsFrames == countsFrames ? factor.extent : 1;
  return product;
}

AxisSplit::Position AxisSplit::positionOf(int64_t index) const {
  Position position{0, 0}, step{1, 1};
  for (const auto [extent, countsFrames] : std::views::reverse(factors_)) {
    const auto part = countsFrames ? &Position::frame : &Position::place;
    position.*part += index % extent * step.*part;
    step.*part *= extent;
    index /= extent;
  }
  return position;
}

std::vector<std::vector<int64_t>> AxisSplit::indicesByFrame() const {
  std::vector<std::vector<int64_t>> indices(frames());
  for (int64_t index = 0, end = extent(); index < end; ++index)
    indices[positionOf(index).frame].push_back(index);
  return indices;
}

FrameSplit FrameSplit::none(const Shape &shape) {
  FrameSplit split{std::vector<AxisSplit>(shape.size())};
  std::ranges::transform(shape, split.axes.begin(), &AxisSplit::withinFrame);
  return split;
}

Shape FrameSplit::counts() const {
  Shape shape(axes.size());
  std::ranges::transform(axes, shape.begin(), &AxisSplit::frames);
  return shape;
}

Shape FrameSplit::frameShape() const {
  Shape shape(axes.size());
  std::ranges::transform(axes, shape.begin(), &AxisSplit::places);
  return shape;
}

AxisSplit FrameSplit::flattened() const {
  AxisSplit all;
  for (const AxisSplit &axis : axes)
    for (const AxisSplit::Factor &factor : axis.factors())
      all.append(factor);
  return all;
}

std::optional<FrameSplit> FrameSplit::reshaped(const Shape &shape) const {
  std::vector<AxisSplit::Factor> unused = flattened().factors();
  std::ranges::reverse(unused);
  FrameSplit split;
  for (int64_t remaining : shape) {
    AxisSplit &axis = split.axes.emplace_back();
    while (remaining > 1) {
      AxisSplit::Factor &next = unused.back();
      const int64_t taken = std::min(remaining, next.extent);
      if (remaining % taken != 0 || next.extent % taken != 0)
        return std::nullopt;
      axis.append({taken, next.countsFrames});
      remaining /= taken;
      next.extent /= taken;
      if (next.extent == 1)
        unused.pop_back();
    }
  }
  return split;
}

} // namespace npuvae::nn
