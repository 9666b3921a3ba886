#include "compiler/dialect/nn/transforms/input_storage.h"

#include "compiler/dialect/nn/nn.h"
#include "compiler/dialect/nn/ports.h"
#include "compiler/dialect/nn/transforms/axis_place.h"
#include "compiler/dialect/nn/transforms/pixel_shuffle.h"
#include "compiler/dialect/nn/transforms/placement.h"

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

/// The constant that a sum or a product has, or null.
mlir::Value constantOf(mlir::Operation *op) {
  if (!llvm::isa<AddOp, MulOp>(op))
    return nullptr;
  const auto found = llvm::find_if(op->getOperands(), isConstant);
  return found == op->operand_end() ? nullptr : *found;
}

/// Statistics of a packed latent differ among the pixels of a block, so they must meet it packed.
InputStorage suitConstant(const Floats &constant, const Shape &shape, const InputStorage &storage) {
  constexpr int64_t kLargestBlock = 8;
  if (storage.shape.size() != 4 || perChannel(constant, shape, storage.view, storage.shape.back()))
    return storage;
  for (int64_t side = 2; side <= kLargestBlock; ++side) {
    const PixelShuffle shuffle{{side, side}};
    const Shape packed = shuffle.packedShape(storage.shape);
    const std::optional<View> view = shuffle.packedView(storage.shape, storage.view);
    if (view && perChannel(constant, shape, *view, packed.back()))
      return {packed, *view};
  }
  return storage;
}

/// The storage for `to`, if `from` has this one. One is the op's result, and the other an operand.
std::optional<InputStorage> across(mlir::Operation *op, mlir::Value from, mlir::Value to,
                                   const InputStorage &storage) {
  if (auto transpose = llvm::dyn_cast<TransposeOp>(op)) {
    const auto permutation = to == transpose.getResult()
                                 ? llvm::to_vector(transpose.getPermutation())
                                 : mlir::invertPermutationVector(transpose.getPermutation());
    const std::optional<View> moved = storage.view.transposed(shapeOf(from), permutation);
    return moved ? std::optional(InputStorage{storage.shape, *moved}) : std::nullopt;
  }
  if (llvm::isa<SliceOp, GatherOp, ConcatOp>(op)) {
    const int64_t axis = op->getAttrOfType<mlir::IntegerAttr>("axis").getInt();
    const int64_t extent = shapeOf(to)[axis];
    const auto place = AxisPlace::find(storage.shape, shapeOf(from), storage.view, axis);
    return place ? std::optional(InputStorage{place->storedWith(extent), place->viewWith(extent)})
                 : std::nullopt;
  }
  if (!keepsOrder(op))
    return std::nullopt;
  if (const mlir::Value constant = constantOf(op); constant && from == op->getResult(0))
    return suitConstant(constantValue(constant), shapeOf(from), storage);
  return storage;
}

/// Where an op other than a layer shows which axis holds the channels: a softmax runs along them,
/// and a constant varies along them alone.
std::optional<InputStorage> hintOf(mlir::Operation *op) {
  const mlir::Value constant = constantOf(op);
  if (!constant && !llvm::isa<SoftmaxOp>(op))
    return std::nullopt;
  const Shape shape = shapeOf(op->getResult(0));
  if (shape.size() < 3)
    return std::nullopt;
  if (!constant)
    return asTokens(shape);
  const Floats values = constantValue(constant);
  for (const InputStorage &storage : {channelsFirst(shape), asTokens(shape)})
    if (!values.isFilled() && perChannel(values, shape, storage.view, storage.shape.back()))
      return InputStorage{{shape.front(),
                           elementCount(shape) / shape.front() / storage.shape.back(),
                           storage.shape.back()},
                          storage.view};
  return std::nullopt;
}

/// Spreads the storage that a layer needs to all the tensors that hold the same elements.
class Demands {
public:
  /// The first demand on a tensor stands.
  void add(mlir::Value start, const InputStorage &demand) {
    std::vector<std::pair<mlir::Value, InputStorage>> pending = {{start, demand}};
    while (!pending.empty()) {
      const auto [value, storage] = std::move(pending.back());
      pending.pop_back();
      if (isConstant(value) || elementCount(shapeOf(value)) != elementCount(storage.shape) ||
          !demands_.try_emplace(value, InputStorage{storage.shape, storage.view}).second)
        continue;
      const auto cross = [&](mlir::Operation *op, mlir::Value to) {
        if (!has(to) && !isConstant(to))
          if (std::optional<InputStorage> next = across(op, value, to, storage))
            pending.emplace_back(to, std::move(*next));
      };
      for (mlir::Operation *user : value.getUsers())
        for (const mlir::Value result : user->getResults())
          cross(user, result);
      if (mlir::Operation *producer = value.getDefiningOp())
        for (const mlir::Value operand : producer->getOperands())
          cross(producer, operand);
    }
  }

  bool has(mlir::Value value) const { return demands_.contains(value); }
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

/// A frame that no layer reads is stored as the others of its video are.
void shareAmongFrames(mlir::func::FuncOp function, Demands &demands) {
  for (mlir::ValueRange inputs = function.getArguments(); !inputs.empty();) {
    const auto count = function.getArgAttrOfType<mlir::IntegerAttr>(
        function.getNumArguments() - inputs.size(), kFrameCount);
    const mlir::ValueRange frames =
        inputs.take_front(count ? std::max<int64_t>(count.getInt(), 1) : 1);
    const auto read = llvm::find_if(frames, [&](mlir::Value frame) { return demands.has(frame); });
    if (read != frames.end())
      for (const InputStorage storage = demands.on(*read); const mlir::Value frame : frames)
        demands.add(frame, storage);
    inputs = inputs.drop_front(frames.size());
  }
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
  shareAmongFrames(function, demands);
  Demands hints;
  for (mlir::Operation &op : function.front())
    if (const auto hint =
            op.getNumResults() == 1 && !demands.has(op.getResult(0)) ? hintOf(&op) : std::nullopt)
      hints.add(op.getResult(0), *hint);
  std::vector<InputStorage> storages;
  for (const mlir::Value input : function.getArguments()) {
    const Shape shape = shapeOf(input);
    if (hints.has(input) && hints.on(input).view.isIdentity() && shape.size() > 2 &&
        hints.on(input).shape.back() == shape.back())
      demands.add(input, shape.size() == 4 ? inOrder(shape) : asTokens(shape));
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
