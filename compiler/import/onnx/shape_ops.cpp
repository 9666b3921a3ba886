// Ops that make constants, read shapes or move elements about.
#include "compiler/import/onnx/node.h"

#include "support/integer_math.h"

#include <fmt/ranges.h>

namespace npuvae::importer {
namespace {

using compiler::Array;

template <typename T>
Array<T> list(const std::vector<T> &values) {
  return {{std::ssize(values)}, values};
}

/// Python's rule for the bound of a slice.
int64_t resolveBound(int64_t bound, int64_t extent, int64_t lowest, int64_t highest) {
  return std::max(lowest, std::min(bound < 0 ? bound + extent : bound, highest));
}

void importConstant(Node &node) {
  if (const auto tensor = node.findAttribute<StoredTensor>("value"))
    node.setOutput(toTensor(*tensor));
  else if (const auto integer = node.findAttribute<int64_t>("value_int"))
    node.setOutput(Integers::filled({}, *integer));
  else if (const auto integers = node.findAttribute<Shape>("value_ints"))
    node.setOutput(list(*integers));
  else if (const auto real = node.findAttribute<float>("value_float"))
    node.setOutput(Floats::filled({}, *real));
  else if (const auto reals = node.findAttribute<std::vector<float>>("value_floats"))
    node.setOutput(list(*reals));
}

void expand(Node &node, const Tensor &tensor, const Shape &target) {
  checkExtents(target);
  const Shape shape = broadcastShapes(shapeOf(tensor), target);
  if (elementCount(shape) == elementCount(shapeOf(tensor)))
    return node.setOutput(node.reshape(tensor, shape));
  if (isActivation(tensor)) {
    Shape padded = shapeOf(tensor);
    padded.insert(padded.begin(), shape.size() - padded.size(), 1);
    Tensor result = node.reshape(tensor, padded);
    for (size_t axis = 0; axis < shape.size(); ++axis)
      result = node.tile(result, axis, shape[axis] / padded[axis]);
    return node.setOutput(result);
  }
  node.setOutput(withKnown(tensor, [&](const auto &array) {
    if (!array.isFilled())
      checkHoldable(shape);
    return array.broadcast(shape);
  }));
}

void importConstantOfShape(Node &node) {
  const Tensor value =
      toTensor(node.findAttribute<StoredTensor>("value").value_or(Floats::filled({}, 0)));
  expand(node, node.reshape(value, {}), node.integersInput(0).toVector());
}

void importShape(Node &node) {
  const int64_t start = node.integer("start", 0), end = node.integer("end", INT64_MAX);
  const Shape shape = shapeOf(node.input(0));
  const int64_t rank = std::ssize(shape), first = resolveBound(start, rank, 0, rank);
  node.setOutput(list(shape).sliced(0, first, resolveBound(end, rank, first, rank) - first));
}

void importReshape(Node &node) {
  const bool zeroCopies = node.integer("allowzero", 0) == 0;
  const Tensor input = node.input(0);
  const Shape from = shapeOf(input);
  Shape shape = node.integersInput(1).toVector();
  for (size_t axis = 0; axis < std::min(shape.size(), from.size()); ++axis)
    if (zeroCopies && shape[axis] == 0)
      shape[axis] = from[axis];
  if (const auto open = llvm::find(shape, -1); open != shape.end()) {
    *open = 1;
    checkExtents(shape);
    *open = elementCount(from) / std::max<int64_t>(elementCount(shape), 1);
  }
  node.setOutput(node.reshape(input, shape));
}

void importFlatten(Node &node) {
  const int64_t given = node.integer("axis", 1);
  const Tensor input = node.input(0);
  const Shape shape = shapeOf(input);
  const int64_t axis = given == rankOf(input) ? given : resolveAxis(given, rankOf(input));
  node.setOutput(node.reshape(input, {elementCount(llvm::ArrayRef(shape).take_front(axis)),
                                      elementCount(llvm::ArrayRef(shape).drop_front(axis))}));
}

void importSqueeze(Node &node) {
  const Tensor input = node.input(0);
  const std::optional<Shape> given = node.findList("axes", 1);
  const std::set<int64_t> axes = resolveAxes(given.value_or(Shape()), rankOf(input));
  Shape shape;
  for (const auto [axis, extent] : llvm::enumerate(shapeOf(input)))
    if (given ? !axes.contains(axis) : extent != 1)
      shape.push_back(extent);
  node.setOutput(node.reshape(input, shape));
}

void importUnsqueeze(Node &node) {
  const Tensor input = node.input(0);
  const std::optional<Shape> given = node.findList("axes", 1);
  if (!given)
    throw Error("it has no axes");
  const Shape &axes = *given;
  Shape shape = shapeOf(input);
  for (const int64_t axis : resolveAxes(axes, rankOf(input) + std::ssize(axes)))
    shape.insert(shape.begin() + axis, 1);
  node.setOutput(node.reshape(input, shape));
}

void importTranspose(Node &node) {
  const std::optional<Shape> permutation = node.findAttribute<Shape>("perm");
  const Tensor input = node.input(0);
  Shape reversed(rankOf(input));
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  Shape order = permutation.value_or(reversed);
  // ONNX does not allow it, but PyTorch writes the axes of a movedim as they were given.
  for (int64_t &axis : order)
    axis += axis < 0 ? rankOf(input) : 0;
  node.setOutput(node.transpose(input, order));
}

Tensor sliceAxis(Node &node, const Tensor &tensor, int64_t axis, int64_t start, int64_t end,
                 int64_t step) {
  if (step == 0)
    throw Error("a step is 0");
  const int64_t extent = shapeOf(tensor)[axis];
  step = std::clamp(step, -extent - 1, extent + 1);
  const int64_t highest = step > 0 ? extent : extent - 1;
  start = resolveBound(start, extent, 0, highest);
  end = resolveBound(end, extent, step > 0 ? 0 : -1, highest);
  const int64_t distance = std::clamp<int64_t>(step > 0 ? end - start : start - end, 0, extent);
  const int64_t count = ceilDiv(distance, std::abs(step));
  if (step == 1)
    return node.slice(tensor, axis, start, count);
  if (isActivation(tensor))
    return node.resample(tensor, axis, count, [&](int64_t index) { return start + index * step; });
  return withKnown(tensor,
                   [&](const auto &array) { return array.sliced(axis, start, count, step); });
}

void importSlice(Node &node) {
  Tensor tensor = node.input(0);
  const Shape starts = node.listInput(1), ends = node.listInput(2);
  const Shape steps = node.hasInput(4) ? node.listInput(4) : Shape(starts.size(), 1);
  const Shape axes = node.hasInput(3) ? node.listInput(3) : compiler::allAxes(std::ssize(starts));
  if (!llvm::all_equal({starts.size(), ends.size(), axes.size(), steps.size()}))
    throw Error("starts {}, ends {}, axes {} and steps {} differ in length", starts, ends, axes,
                steps);
  for (const auto [axis, start, end, step] : llvm::zip(axes, starts, ends, steps))
    tensor = sliceAxis(node, tensor, resolveAxis(axis, rankOf(tensor)), start, end, step);
  node.setOutput(tensor);
}

void importSplit(Node &node) {
  const int64_t parts = node.outputCount(), givenAxis = node.integer("axis", 0);
  node.requireInteger("num_outputs", parts);
  const Tensor input = node.input(0);
  const int64_t axis = resolveAxis(givenAxis, rankOf(input)), extent = shapeOf(input)[axis];
  Shape sizes = node.findList("split", 1).value_or(Shape());
  if (sizes.empty()) {
    sizes.assign(parts, ceilDiv(extent, parts));
    sizes.back() = extent - (parts - 1) * sizes.front();
  }
  int64_t start = 0;
  for (const auto [index, size] : llvm::enumerate(sizes)) {
    node.setOutput(node.slice(input, axis, start, size), index);
    start += size;
  }
  if (start != extent || std::ssize(sizes) != parts)
    throw Error("sizes {} do not split {} elements among {} outputs", sizes, extent, parts);
}

void importConcat(Node &node) {
  const auto axis = node.attribute<int64_t>("axis");
  const std::vector<Tensor> parts = node.inputs();
  node.setOutput(node.concat(parts, resolveAxis(axis, rankOf(parts.front()))));
}

/// An embedding: the indices are computed, and the table is known.
Tensor lookUp(Node &node, int64_t axis) {
  const Tensor table = node.input(0), indices = node.input(1);
  if (isActivation(table) || rankOf(table) != 2 || axis != 0)
    throw Error("computed indices can only pick rows of a constant matrix");
  Shape shape = shapeOf(indices);
  shape.push_back(shapeOf(table).back());
  return node.create<nn::LookUpOp>(shape, node.value(indices), node.value(node.floatsInput(0)));
}

void importGather(Node &node) {
  const int64_t givenAxis = node.integer("axis", 0);
  const Tensor input = node.input(0);
  const int64_t axis = resolveAxis(givenAxis, rankOf(input));
  if (isActivation(node.input(1)))
    return node.setOutput(lookUp(node, axis));
  const Integers given = node.integersInput(1);
  Shape shape = shapeOf(input), indices = given.toVector();
  for (int64_t &index : indices)
    index += index < 0 ? shape[axis] : 0;
  shape.insert(shape.erase(shape.begin() + axis), given.shape().begin(), given.shape().end());
  node.setOutput(node.reshape(node.gather(input, axis, indices), shape));
}

void importTile(Node &node) {
  Tensor tensor = node.input(0);
  const Shape repeats = node.integersInput(1).toVector();
  if (std::ssize(repeats) != rankOf(tensor))
    throw Error("repeats {} do not fit shape {}", repeats, shapeOf(tensor));
  for (const auto [axis, times] : llvm::enumerate(repeats))
    tensor = node.tile(tensor, axis, times);
  node.setOutput(node.reshape(tensor, shapeOf(tensor)));
}

} // namespace

void addShapeImporters(NodeImporters &importers) {
  importers["Concat"] = importConcat;
  importers["Constant"] = importConstant;
  importers["ConstantOfShape"] = importConstantOfShape;
  importers["Expand"] = [](Node &node) {
    expand(node, node.input(0), node.integersInput(1).toVector());
  };
  importers["Flatten"] = importFlatten;
  importers["Gather"] = importGather;
  importers["Identity"] = [](Node &node) {
    node.setOutput(node.reshape(node.input(0), shapeOf(node.input(0))));
  };
  importers["Reshape"] = importReshape;
  importers["Shape"] = importShape;
  importers["Size"] = [](Node &node) {
    node.setOutput(Integers::filled({}, elementCount(shapeOf(node.input(0)))));
  };
  importers["Slice"] = importSlice;
  importers["Split"] = importSplit;
  importers["Squeeze"] = importSqueeze;
  importers["Tile"] = importTile;
  importers["Transpose"] = importTranspose;
  importers["Unsqueeze"] = importUnsqueeze;
}

} // namespace npuvae::importer
