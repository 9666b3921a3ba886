#include "compiler/import/onnx/tensor_builder.h"

#include "compiler/dialect/nn/ports.h"
#include "compiler/support/conv_attributes.h"
#include "compiler/support/diagnostics.h"
#include "compiler/support/rearrange.h"
#include "support/limits.h"
#include "support/overloaded.h"

#include <fmt/ranges.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Dialect/Utils/IndexingUtils.h>
#include <mlir/IR/Verifier.h>

#include <cmath>
#include <limits>

namespace npuvae::importer {
namespace {

/// Integers wrap around, as they do in ONNX Runtime.
template <typename Operator>
constexpr auto kWrapping = []<typename T>(T left, T right) {
  using Operand = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  return static_cast<T>(Operator()(static_cast<Operand>(left), static_cast<Operand>(right)));
};

void requireFinite(const Floats &values) {
  bool isFinite = std::isfinite(values.front());
  if (!values.isFilled())
    values.forEach([&](int64_t, float value) { isFinite &= std::isfinite(value); });
  if (!isFinite)
    throw Error("a constant of shape {} holds a NaN or an infinity; export the model again from "
                "sound weights, in fp32 if fp16 overflows",
                values.shape());
}

} // namespace

Shape shapeOf(const Tensor &tensor) {
  return std::visit(Overloaded{[](mlir::Value value) { return nn::shapeOf(value); },
                               [](const auto &array) { return array.shape(); }},
                    tensor);
}

int64_t rankOf(const Tensor &tensor) {
  return std::ssize(shapeOf(tensor));
}

bool isActivation(const Tensor &tensor) {
  return std::holds_alternative<mlir::Value>(tensor);
}

Tensor toFloats(const Tensor &tensor) {
  if (const auto *integers = std::get_if<Integers>(&tensor))
    return mapElements(*integers, [](int64_t value) { return static_cast<float>(value); });
  return tensor;
}

int64_t resolveAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank)
    throw Error("there is no axis {} among {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

std::set<int64_t> resolveAxes(const Shape &axes, int64_t rank) {
  std::set<int64_t> resolved;
  for (const int64_t axis : axes)
    if (!resolved.insert(resolveAxis(axis, rank)).second)
      throw Error("axes {} name one axis twice", axes);
  return resolved;
}

Shape broadcastShapes(const Shape &left, const Shape &right) {
  const std::optional<Shape> shape = nn::broadcastShape(left, right);
  if (!shape)
    throw Error("shapes {} and {} do not broadcast", left, right);
  checkExtents(*shape);
  return *shape;
}

Tensor TensorBuilder::reshape(const Tensor &tensor, const Shape &shape) {
  checkExtents(shape);
  if (elementCount(shape) != elementCount(shapeOf(tensor)))
    throw Error("shape {} cannot be reshaped to {}", shapeOf(tensor), shape);
  if (isActivation(tensor))
    return create<nn::ReshapeOp>(shape, value(tensor));
  return withKnown(tensor, [&](const auto &array) { return array.reshaped(shape); });
}

Tensor TensorBuilder::transpose(const Tensor &tensor, llvm::ArrayRef<int64_t> permutation) {
  if (std::ssize(permutation) != rankOf(tensor) || !mlir::isPermutationVector(permutation))
    throw Error("{} is no permutation of the axes of {}", permutation.vec(), shapeOf(tensor));
  if (isActivation(tensor))
    return create<nn::TransposeOp>(compiler::permuted(shapeOf(tensor), permutation), value(tensor),
                                   permutation);
  return withKnown(tensor, [&](const auto &array) { return array.transposed(permutation); });
}

Tensor TensorBuilder::swapAxes(const Tensor &tensor, int64_t first, int64_t second) {
  const int64_t rank = rankOf(tensor);
  return transpose(tensor,
                   compiler::swapping(rank, resolveAxis(first, rank), resolveAxis(second, rank)));
}

Tensor TensorBuilder::slice(const Tensor &tensor, int64_t axis, int64_t start, int64_t count) {
  Shape shape = shapeOf(tensor);
  axis = resolveAxis(axis, std::ssize(shape));
  if (start < 0 || count < 0 || count > shape[axis] - start)
    throw Error("axis {} of shape {} has no {} elements from {}", axis, shape, count, start);
  shape[axis] = count;
  // A Concat may take such a part, as where circular padding is 0 on one side.
  if (isActivation(tensor) && count == 0)
    return Floats::filled(shape, 0);
  if (isActivation(tensor))
    return create<nn::SliceOp>(shape, value(tensor), axis, start);
  return withKnown(tensor, [&](const auto &array) { return array.sliced(axis, start, count); });
}

Tensor TensorBuilder::gather(const Tensor &tensor, int64_t axis, llvm::ArrayRef<int64_t> indices) {
  Shape shape = shapeOf(tensor);
  for (const int64_t index : indices)
    if (index < 0 || index >= shape[axis])
      throw Error("axis {} of shape {} has no element {}", axis, shape, index);
  if (indices.empty())
    return slice(tensor, axis, 0, 0);
  shape[axis] = std::ssize(indices);
  if (isActivation(tensor))
    return create<nn::GatherOp>(shape, value(tensor), axis, ops::IndexRuns::of(indices).numbers());
  checkHoldable(shape);
  return withKnown(tensor, [&](const auto &array) { return gathered(array, axis, indices); });
}

Tensor TensorBuilder::resample(const Tensor &tensor, int64_t axis, int64_t extent,
                               llvm::function_ref<int64_t(int64_t)> source) {
  if (extent > limits::kGatheredExtent)
    throw Error("an axis would have {} elements, and the limit here is {}", extent,
                limits::kGatheredExtent);
  std::vector<int64_t> indices(extent);
  bool changes = extent != shapeOf(tensor)[axis];
  for (int64_t index = 0; index < extent; ++index) {
    indices[index] = source(index);
    changes |= indices[index] != index;
  }
  return changes ? gather(tensor, axis, indices) : tensor;
}

Tensor TensorBuilder::tile(const Tensor &tensor, int64_t axis, int64_t times) {
  const int64_t extent = shapeOf(tensor)[axis];
  checkExtents({extent, times});
  if (times == 1)
    return tensor;
  return resample(tensor, axis, extent * times, [&](int64_t index) { return index % extent; });
}

Tensor TensorBuilder::concat(llvm::ArrayRef<Tensor> parts, int64_t axis) {
  const Shape first = shapeOf(parts.front());
  Shape joined = first;
  joined[axis] = 0;
  for (const Tensor &part : parts) {
    Shape shape = shapeOf(part);
    if (shape.size() == joined.size())
      shape[axis] = joined[axis];
    if (shape != joined)
      throw Error("shapes {} and {} do not join on axis {}", first, shapeOf(part), axis);
    joined[axis] += shapeOf(part)[axis];
    checkExtents(joined);
  }
  if (llvm::any_of(parts, isActivation)) {
    llvm::SmallVector<mlir::Value> operands;
    for (const Tensor &part : parts)
      if (shapeOf(part)[axis] > 0)
        operands.push_back(value(part));
    return create<nn::ConcatOp>(joined, mlir::ValueRange(operands), axis);
  }
  if (parts.size() == 1)
    return parts.front();
  checkHoldable(joined);
  return withKnown(parts.front(), [&]<typename T>(const compiler::Array<T> &front) {
    std::vector<compiler::Array<T>> arrays;
    for (const Tensor &part : parts) {
      withKnown(front, part, [](const auto &, const auto &ofTheSameType) { return ofTheSameType; });
      arrays.push_back(std::get<compiler::Array<T>>(part));
    }
    return concatenated(llvm::ArrayRef(arrays), axis);
  });
}

Tensor TensorBuilder::conv(const Tensor &image, const Floats &weights, const Floats &bias,
                           const ops::ConvGeometry &geometry) {
  const auto attributes = compiler::convAttributes(geometry.params(), builder_);
  const llvm::SmallVector<mlir::Value> operands = {value(image), value(weights), value(bias)};
  return create<nn::ConvOp>(geometry.resultShape(shapeOf(image)), mlir::ValueRange(operands),
                            llvm::ArrayRef(attributes));
}

Tensor TensorBuilder::noise(const std::string &name, const Shape &shape,
                            std::optional<uint32_t> seed) {
  auto function = llvm::cast<mlir::func::FuncOp>(builder_.getBlock()->getParentOp());
  const unsigned index = function.getNumArguments();
  // Without a seed, each draw takes the first that no earlier one has.
  std::set<int64_t> taken;
  for (unsigned earlier = 0; earlier < index; ++earlier)
    if (const auto used = function.getArgAttrOfType<mlir::IntegerAttr>(earlier, nn::kNoiseSeed))
      taken.insert(used.getInt());
  uint32_t unused = 0;
  while (taken.contains(unused))
    ++unused;
  const mlir::DictionaryAttr attributes = builder_.getDictionaryAttr(
      {{nn::kPortName, builder_.getStringAttr(name)},
       {nn::kNoiseSeed, builder_.getI64IntegerAttr(seed.value_or(unused))}});
  if (index >= limits::kPorts ||
      llvm::failed(function.insertArgument(index, activationType(shape), attributes, location_)))
    throw Error("its noise would be one more than {} inputs", limits::kPorts);
  return mlir::Value(function.getArgument(index));
}

Tensor TensorBuilder::add(const Tensor &left, const Tensor &right) {
  if (!isActivation(left) && !isActivation(right))
    return foldElementwise(left, right, kWrapping<std::plus<>>);
  return create<nn::AddOp>(broadcastShapes(shapeOf(left), shapeOf(right)), value(left),
                           value(right));
}

Tensor TensorBuilder::mul(const Tensor &left, const Tensor &right) {
  if (!isActivation(left) && !isActivation(right))
    return foldElementwise(left, right, kWrapping<std::multiplies<>>);
  return create<nn::MulOp>(broadcastShapes(shapeOf(left), shapeOf(right)), value(left),
                           value(right));
}

Tensor TensorBuilder::scale(const Tensor &tensor, float factor) {
  return factor == 1 ? tensor : mul(tensor, Floats::filled({}, factor));
}

Tensor TensorBuilder::unshufflePixels(const Tensor &image, int64_t side, bool isChannelMajor) {
  const Shape from = shapeOf(image);
  if (side <= 0 || from[2] % side != 0 || from[3] % side != 0)
    throw Error("{0}x{1} pixels do not divide into blocks of {2}x{2}", from[3], from[2], side);
  const int64_t height = from[2] / side, width = from[3] / side;
  const Tensor blocks = reshape(image, {from[0], from[1], height, side, width, side});
  return reshape(
      transpose(blocks, isChannelMajor ? Shape{0, 1, 3, 5, 2, 4} : Shape{0, 3, 5, 1, 2, 4}),
      {from[0], from[1] * side * side, height, width});
}

Tensor TensorBuilder::matMul(const Tensor &left, const Tensor &right) {
  if (shapeOf(left).size() == 1 && shapeOf(right).size() == 2)
    return reshape(matMul(reshape(left, {1, shapeOf(left)[0]}), right), {shapeOf(right)[1]});
  const std::optional<Shape> shape = nn::matMulShape(shapeOf(left), shapeOf(right));
  if (!shape)
    throw Error("shapes {} and {} have no matrix product", shapeOf(left), shapeOf(right));
  for (const Tensor &operand : {left, right})
    if (!isActivation(operand))
      checkHoldable(shapeOf(operand));
  return create<nn::MatMulOp>(*shape, value(left), value(right), /*transpose_rhs=*/false);
}

Tensor TensorBuilder::clip(const Tensor &input, float min, float max) {
  constexpr float kLargest = std::numeric_limits<float>::max();
  if (std::isnan(min) || std::isnan(max))
    throw Error("a bound is not a number");
  max = std::clamp(max, -kLargest, kLargest);
  return pointwise(input, {ops::PointwiseKind::Clip, {std::clamp(min, -kLargest, max), max}});
}

Tensor TensorBuilder::hardSigmoid(const Tensor &input, float alpha, float beta) {
  return clip(add(scale(input, alpha), Floats::filled({}, beta)), 0, 1);
}

Tensor TensorBuilder::pointwise(const Tensor &input, const ops::Pointwise &function) {
  return create<nn::PointwiseOp>(shapeOf(input), value(input), function);
}

mlir::Value TensorBuilder::value(const Tensor &tensor) {
  if (const auto *values = std::get_if<Floats>(&tensor); values && values->size() > 0)
    requireFinite(*values);
  return uncheckedValue(tensor);
}

mlir::Value TensorBuilder::uncheckedValue(const Tensor &tensor) {
  if (std::holds_alternative<Integers>(tensor))
    throw Error("an input holds integers where floating-point numbers are needed");
  if (isActivation(tensor))
    return std::get<mlir::Value>(tensor);
  if (std::get<Floats>(tensor).size() == 0)
    throw Error("a tensor has shape {}, with no elements", shapeOf(tensor));
  return nn::createConstant(builder_, location_, std::get<Floats>(tensor));
}

mlir::Type TensorBuilder::activationType(const Shape &shape) {
  checkExtents(shape);
  if (elementCount(shape) == 0)
    throw Error("an activation would have shape {}, with no elements", shape);
  return nn::tensorType(builder_.getContext(), shape);
}

mlir::Value TensorBuilder::verified(mlir::Operation *op) {
  const compiler::ErrorCollector errors(op->getContext());
  if (llvm::succeeded(mlir::verify(op)))
    return op->getResult(0);
  op->erase();
  throw Error("{}", errors.firstMessage());
}

} // namespace npuvae::importer
