// Advanced indexing, which is how the dynamo exporter spells a nearest-exact resize.
#include "compiler/import/onnx/node.h"

#include <fmt/ranges.h>

namespace npuvae::importer {
namespace {

template <typename T>
compiler::Array<T> range(T start, T limit, T step) {
  const double count = std::ceil((static_cast<double>(limit) - static_cast<double>(start)) /
                                 static_cast<double>(step));
  if (!std::isfinite(count) || count > 0x1p31)
    throw Error("there is no range from {} to {} in steps of {}", start, limit, step);
  const Shape shape = {static_cast<int64_t>(std::max(count, 0.0))};
  checkHoldable(shape);
  std::vector<T> values(shape[0]);
  for (size_t index = 0; index < values.size(); ++index)
    values[index] = index == 0 ? start : values[index - 1] + step;
  return {shape, std::move(values)};
}

void importRange(Node &node) {
  const auto scalar = [&](size_t index) { return node.reshape(node.input(index), {}); };
  const Tensor start = scalar(0), limit = scalar(1), step = scalar(2);
  node.setOutput(withKnown(start, limit, [&](const auto &first, const auto &last) {
    return withKnown(first, step, [&]<typename T>(const compiler::Array<T> &, const auto &each) {
      return range<T>(first.front(), last.front(), each.front());
    });
  }));
}

/// The indices along one axis of a grid, if they are the same all along the others.
std::vector<int64_t> indicesAlong(const Integers &grid, int64_t axis) {
  Integers line = grid;
  for (int64_t other = 0; other < std::ssize(grid.shape()); ++other)
    line = other == axis ? line : line.sliced(other, 0, 1);
  if (line.broadcast(grid.shape()).toVector() != grid.toVector())
    throw Error("its indices must form a grid, in which each picks along one axis of its own");
  return line.toVector();
}

void importGatherNd(Node &node) {
  node.requireInteger("batch_dims", 0);
  Tensor tensor = node.input(0);
  const Tensor given = node.input(1);
  const auto *tuples = std::get_if<Integers>(&given);
  if (!tuples)
    throw Error("its indices must be integer constants");
  const Shape from = shapeOf(tensor);
  Shape shape = tuples->shape();
  if (shape.empty() || tuples->size() == 0 || shape.back() > std::ssize(from))
    throw Error("indices of shape {} do not fit shape {}", shape, from);
  checkHoldable(shape);
  const int64_t axes = shape.back();
  shape.pop_back();

  // The grid's first axis takes in any that it has to spare.
  Shape grid = shape;
  grid.insert(grid.begin(), std::max<int64_t>(0, axes - std::ssize(shape)), 1);
  while (std::ssize(grid) > axes) {
    grid[1] *= grid[0];
    grid.erase(grid.begin());
  }
  const Integers columns = tuples->reshaped({elementCount(grid), axes});
  for (int64_t axis = 0; axis < axes; ++axis) {
    const std::vector<int64_t> indices =
        indicesAlong(columns.sliced(1, axis, 1).reshaped(grid), axis);
    tensor = node.resample(tensor, axis, std::ssize(indices), [&](int64_t place) {
      return indices[place] + (indices[place] < 0 ? from[axis] : 0);
    });
  }
  shape.insert(shape.end(), from.begin() + axes, from.end());
  node.setOutput(node.reshape(tensor, shape));
}

} // namespace

void addIndexImporters(NodeImporters &importers) {
  importers["GatherND"] = importGatherNd;
  importers["Range"] = importRange;
}

} // namespace npuvae::importer
