#include "compiler/dialect/nn/transforms/input_storage.h"

#include "compiler/dialect/nn/nn.h"

#include <mlir/Dialect/Utils/IndexingUtils.h>

namespace npuvae::nn {
namespace {

InputStorage inOrder(const Shape &shape) {
  return {shape, View::identity(elementCount(shape))};
}

/// Rows of channels, in a batch if the tensor has an axis to spare.
InputStorage asTokens(const Shape &shape) {
  const int64_t batch = shape.size() > 2 ? shape.front() : 1;
  const int64_t channels = shape.empty() ? 1 : shape.back();
  return inOrder({batch, elementCount(shape) / batch / channels, channels});
}

/// The shape is [batch, channels, pixels...]. Any axes before the last two of the pixels join the
/// rows.
InputStorage channelsFirst(const Shape &shape) {
  const int64_t batch = shape[0], channels = shape[1];
  const int64_t pixels = elementCount(shape) / batch / channels;
  return {shape.size() == 3 ? Shape{batch, pixels, channels}
                            : Shape{batch, pixels / shape.back(), shape.back(), channels},
          View({{batch, pixels * channels}, {channels, 1}, {pixels, channels}}), shape.size() <= 4};
}

/// Whether each element of the result comes from the same place in its operands.
bool keepsOrder(mlir::Operation *op) {
  return op->getNumResults() == 1 && op->hasTrait<compiler::KeepsOrder>();
}

/// Spreads the storage that a layer needs to all the tensors that hold the same elements.
class Demands {
public:
  /// The first demand on a tensor stands.
  void add(mlir::Value start, const InputStorage &storage) {
    std::vector<std::pair<mlir::Value, View>> pending = {{start, storage.view}};
    while (!pending.empty()) {
      const auto [value, view] = std::move(pending.back());
      pending.pop_back();
      if (isConstant(value) || elementCount(shapeOf(value)) != elementCount(storage.shape) ||
          !demands_.try_emplace(value, InputStorage{storage.shape, view}).second)
        continue;
      const auto cross = [&](mlir::Operation *op, mlir::Value to) {
        if (auto transpose = llvm::dyn_cast<TransposeOp>(op)) {
          const auto permutation = to == transpose.getResult()
                                       ? llvm::to_vector(transpose.getPermutation())
                                       : mlir::invertPermutationVector(transpose.getPermutation());
          if (const std::optional<View> moved = view.transposed(shapeOf(value), permutation))
            pending.emplace_back(to, *moved);
        } else if (keepsOrder(op)) {
          pending.emplace_back(to, view);
        }
      };
      for (mlir::Operation *user : value.getUsers())
        for (const mlir::Value result : user->getResults())
          cross(user, result);
      if (mlir::Operation *producer = value.getDefiningOp())
        for (const mlir::Value operand : producer->getOperands())
          cross(producer, operand);
    }
  }

  const InputStorage &on(mlir::Value value) const { return demands_.at(value); }

private:
  llvm::DenseMap<mlir::Value, InputStorage> demands_;
};

/// An image or a signal keeps its own axes wherever they serve the layer as well.
InputStorage preferOwnAxes(const Shape &shape, const InputStorage &demand) {
  if (shape.size() != 3 && shape.size() != 4)
    return demand;
  std::array candidates = {inOrder(shape), channelsFirst(shape)};
  if (shape.size() == 3)
    std::ranges::reverse(candidates);
  for (const InputStorage &own : candidates) {
    const bool areImages = own.shape.size() == 4 && demand.shape.size() == 4;
    const bool batchFits = own.shape.front() == demand.shape.front() || demand.shape.size() == 3;
    if (own.view == demand.view &&
        (areImages ? own.shape == demand.shape
                   : batchFits && own.shape.back() == demand.shape.back()))
      return own;
  }
  return demand;
}

} // namespace

std::vector<InputStorage> chooseInputStorage(mlir::func::FuncOp function) {
  Demands demands;
  for (mlir::Operation &op : function.front()) {
    const bool isImageOp = op.hasTrait<compiler::NeedsImage>();
    if (isImageOp || (llvm::isa<MatMulOp>(op) && isConstant(op.getOperand(1))))
      for (const mlir::Value value : {op.getOperand(0), mlir::Value(op.getResult(0))})
        demands.add(value, isImageOp ? inOrder(shapeOf(value)) : asTokens(shapeOf(value)));
  }
  std::vector<InputStorage> storages;
  for (const mlir::Value input : function.getArguments()) {
    const Shape shape = shapeOf(input);
    demands.add(input, shape.size() > 2 ? channelsFirst(shape) : asTokens(shape));
    storages.push_back(preferOwnAxes(shape, demands.on(input)));
  }
  // A matrix with a row for each image of the other inputs shares their batch.
  int64_t batch = 1;
  for (const InputStorage &storage : storages)
    batch = std::max(batch, storage.shape.front());
  for (auto [input, storage] : llvm::zip(function.getArguments(), storages))
    if (const Shape shape = shapeOf(input);
        shape.size() == 2 && storage.shape == Shape{1, batch, shape.back()})
      storage.shape = {batch, 1, shape.back()};
  return storages;
}

} // namespace npuvae::nn
