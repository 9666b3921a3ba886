#include "compiler/dialect/nn/transforms/placement.h"

namespace npuvae::nn {

Placement Placement::inOrder(mlir::Value storage, Shape shape) {
  return {storage, std::move(shape), View::identity(elementCount(shapeOf(storage)))};
}

std::optional<Placement> Placement::transposed(llvm::ArrayRef<int64_t> permutation) const {
  const std::optional<View> moved = view.transposed(shape, permutation);
  if (!moved)
    return std::nullopt;
  return Placement{storage, compiler::permuted(shape, permutation), *moved, passedNodes};
}

bool Placement::isChannelsLast() const {
  return view.isIdentity() && !shape.empty() && shape.back() == channels();
}

bool Placement::isImage() const {
  const Shape stored = shapeOf(storage);
  return isChannelsLast() && shape.size() == 4 &&
         (stored.size() == 4 ? shape == stored : shape.front() == batch());
}

bool Placement::isTokens() const {
  return isChannelsLast() && shape.size() >= 2 && shape.rbegin()[1] == pixels();
}

bool Placement::lastAxisIsChannels() const {
  const auto axes = view.byAxis(shape);
  return axes && !axes->empty() && View(axes->back()) == View::identity(channels());
}

std::optional<int64_t> Placement::lastAxisAsGroups() const {
  auto axes = view.byAxis(shape);
  if (!axes || axes->empty() || shape.back() % pixels() != 0)
    return std::nullopt;
  const int64_t width = shape.back() / pixels();
  // The order within a group does not matter to its mean and variance.
  llvm::sort(axes->back(), [](View::Digit a, View::Digit b) { return a.stride > b.stride; });
  if (channels() % width != 0 || View(axes->back()) != View({{pixels(), channels()}, {width, 1}}))
    return std::nullopt;
  return channels() / width;
}

std::optional<Floats> perChannel(const Floats &constant, const Shape &shape, const View &view,
                                 int64_t channels) {
  if (constant.isFilled())
    return Floats::filled({channels}, constant.front());
  const auto axes = view.byAxis(shape);
  if (!axes)
    return std::nullopt;

  const Floats spread = constant.broadcast(shape);
  std::vector<int64_t> offsets(channels);
  for (auto [digits, axisStride] : llvm::zip(*axes, spread.strides())) {
    int64_t step = axisStride;
    for (const View::Digit &digit : llvm::reverse(digits)) {
      if (step != 0 && channels % (digit.extent * digit.stride) != 0)
        return std::nullopt;
      for (int64_t channel = 0; channel < channels; ++channel)
        offsets[channel] += channel / digit.stride % digit.extent * step;
      step *= digit.extent;
    }
  }
  return mapElements(compiler::Integers({channels}, std::move(offsets)),
                     [&](int64_t offset) { return spread.data()[offset]; });
}

} // namespace npuvae::nn
