#include "compiler/dialect/nn/transforms/frame_flow.h"

#include <llvm/ADT/TypeSwitch.h>

namespace npuvae::nn {
namespace {

/// Gives nothing where a reshape cuts frames apart.
std::optional<FrameSplit> demandOn(mlir::OpOperand &operand, const FrameSplit &result) {
  mlir::Operation *op = operand.getOwner();
  const Shape shape = shapeOf(operand.get());
  if (llvm::isa<ReshapeOp>(op))
    return result.reshaped(shape);
  FrameSplit split = splitOfOperand(operand, result);
  if (resizesAxes(op))
    for (const auto [axis, extent] : llvm::enumerate(shape))
      if (!carriedAxis(operand, axis) && resizesTime(op, axis, result.axes[axis]))
        split.axes[axis] = AxisSplit::ofFrames(extent);
  return split;
}

} // namespace

std::optional<int64_t> carriedAxis(mlir::OpOperand &operand, int64_t axis) {
  mlir::Operation *op = operand.getOwner();
  const Shape from = shapeOf(operand.get()), to = shapeOf(op->getResult(0));
  const int64_t last = std::ssize(from) - 1, aligned = axis + std::ssize(to) - std::ssize(from);
  const bool isFirst = operand.getOperandNumber() == 0;
  const auto onlyIf = [](bool holds, int64_t carried) {
    return holds ? std::optional(carried) : std::nullopt;
  };
  if (op->hasTrait<compiler::NeedsImage>())
    return onlyIf(isFirst && axis == 0, axis);
  return llvm::TypeSwitch<mlir::Operation *, std::optional<int64_t>>(op)
      .Case([&](TransposeOp transpose) {
        return llvm::find(transpose.getPermutation(), axis) - transpose.getPermutation().begin();
      })
      .Case<SliceOp, GatherOp, ConcatOp>(
          [&](auto picks) { return onlyIf(axis != picks.getAxisAttr().getInt(), axis); })
      .Case<PadOp, MeanOp>([&](auto) { return onlyIf(from[axis] == to[axis], axis); })
      .Case<SoftmaxOp, NormalizeOp, NearestCodeOp, ArgMinOp>(
          [&](auto) { return onlyIf(axis != last, axis); })
      .Case<LookUpOp, UnsupportedOp>([&](auto) { return onlyIf(isFirst, axis); })
      .Case([&](MatMulOp product) {
        const bool isRowsToProject = isFirst && axis == last - 1 && isConstant(product.getRhs());
        return onlyIf((axis < last - 1 || isRowsToProject) && from[axis] == to[aligned], aligned);
      })
      .Case<AddOp, MulOp, PointwiseOp, PowOp, ExpOp, RoundOp, ToUint8Op>(
          [&](auto) { return onlyIf(from[axis] == to[aligned], aligned); })
      .Default([](mlir::Operation *) { return std::nullopt; });
}

FrameSplit splitOfOperand(mlir::OpOperand &operand, const FrameSplit &result) {
  FrameSplit split = FrameSplit::none(shapeOf(operand.get()));
  for (const auto [axis, own] : llvm::enumerate(split.axes))
    if (const std::optional<int64_t> carried = carriedAxis(operand, axis))
      own = result.axes[*carried];
  return split;
}

bool resizesTime(mlir::Operation *op, int64_t axis, const AxisSplit &known) {
  if (op->hasAttr(kPicksFrames) || known.hasOnlyFrames())
    return true;
  // A lone frame has no digit, and a shuffle leaves part of the time to the channels. Then only the
  // axis's place in [batch, channels, time, height, width] tells.
  const auto isLone = [&](mlir::Value value) { return shapeOf(value)[axis] == 1; };
  return shapeOf(op->getResult(0)).size() == kVideoRank && axis == kTimeAxis &&
         (known.hasFrames() || isLone(op->getResult(0)) || llvm::any_of(op->getOperands(), isLone));
}

FrameDemands findFrameDemands(mlir::Block &body) {
  FrameDemands demands;
  for (GatherOp start : body.getOps<GatherOp>()) {
    if (!start->hasAttr(kPicksFrames))
      continue;
    FrameSplit picked = FrameSplit::none(shapeOf(start));
    picked.axes[start.getAxis()] = AxisSplit::ofFrames(shapeOf(start)[start.getAxis()]);
    std::vector<std::pair<mlir::Value, FrameSplit>> pending = {{start, picked}};
    while (!pending.empty()) {
      const auto [value, split] = std::move(pending.back());
      pending.pop_back();
      if (!demands.try_emplace(value, split).second || !value.getDefiningOp())
        continue;
      for (mlir::OpOperand &operand : value.getDefiningOp()->getOpOperands())
        if (std::optional<FrameSplit> demand = demandOn(operand, split))
          pending.emplace_back(operand.get(), std::move(*demand));
    }
  }
  if (demands.empty())
    return demands;
  for (const mlir::Value input : body.getArguments()) {
    const Shape shape = shapeOf(input);
    if (shape.size() != kVideoRank || demands.contains(input))
      continue;
    FrameSplit &split = demands[input] = FrameSplit::none(shape);
    split.axes[kTimeAxis] = AxisSplit::ofFrames(shape[kTimeAxis]);
  }
  return demands;
}

} // namespace npuvae::nn
