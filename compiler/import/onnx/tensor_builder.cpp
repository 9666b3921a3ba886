#include "compiler/import/onnx/tensor_builder.h"

#include "compiler/support/diagnostics.h"
#include "support/overloaded.h"

#include <fmt/ranges.h>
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
  if (isActivation(tensor))
    return create<nn::SliceOp>(shape, value(tensor), axis, start);
  return withKnown(tensor, [&](const auto &array) { return array.sliced(axis, start, count); });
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
