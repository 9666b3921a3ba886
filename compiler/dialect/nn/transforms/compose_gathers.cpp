#include "compiler/dialect/nn/transforms/passes.h"
#include "compiler/dialect/nn/transforms/patterns.h"
#include "compiler/support/rearrange.h"
#include "support/limits.h"

namespace npuvae::nn {

#define GEN_PASS_DEF_COMPOSEGATHERSPASS
#include "compiler/dialect/nn/transforms/passes.pass-decls.inc"

namespace {

/// A tensor as indices into one axis of an earlier one.
struct Origin {
  mlir::Value source;
  std::vector<int64_t> indices;
  llvm::SmallVector<mlir::Location> nodes;

  /// Fails if the source is no longer made by picking from that axis.
  bool stepBack(uint64_t axis) {
    auto slice = source.getDefiningOp<SliceOp>();
    auto gather = source.getDefiningOp<GatherOp>();
    if (slice && slice.getAxis() == axis) {
      for (int64_t &index : indices)
        index += slice.getStartAttr().getInt();
      return pass(slice);
    }
    if (gather && gather.getAxis() == axis && shapeOf(gather)[axis] <= limits::kGatheredExtent) {
      const std::vector<int64_t> earlier = gather.picked().indices();
      for (int64_t &index : indices)
        index = earlier[index];
      return pass(gather);
    }
    if (slice && slice.getType() == slice.getInput().getType())
      return pass(slice);
    // Casts, and a squeeze that is undone, change nothing.
    llvm::SmallVector<mlir::Operation *> reshapes;
    for (mlir::Value value = source; auto reshape = value.getDefiningOp<ReshapeOp>();) {
      reshapes.push_back(reshape);
      value = reshape.getInput();
      if (value.getType() == source.getType())
        return llvm::all_of(reshapes, [&](mlir::Operation *op) { return pass(op); });
    }
    return false;
  }

private:
  bool pass(mlir::Operation *op) {
    source = op->getOperand(0);
    nodes.push_back(op->getLoc());
    return true;
  }
};

llvm::LogicalResult joinPartsOfOneTensor(ConcatOp concat, mlir::PatternRewriter &rewriter) {
  const uint64_t axis = concat.getAxis();
  if (shapeOf(concat)[axis] > limits::kGatheredExtent)
    return rewriter.notifyMatchFailure(concat, "the axis is too long");
  Origin whole{.nodes = {concat.getLoc()}};
  for (const mlir::Value part : concat.getParts()) {
    Origin origin{part, ops::IndexRuns::all(shapeOf(part)[axis]).indices()};
    while (origin.stepBack(axis))
      abridge(origin.nodes);
    if (whole.source && whole.source != origin.source)
      return rewriter.notifyMatchFailure(concat, "its parts come from several tensors");
    whole.source = origin.source;
    llvm::append_range(whole.indices, origin.indices);
    llvm::append_range(whole.nodes, origin.nodes);
  }
  abridge(whole.nodes);
  rewriter.replaceOp(concat, createGather(rewriter, rewriter.getFusedLoc(whole.nodes), whole.source,
                                          axis, ops::IndexRuns::of(whole.indices)));
  return llvm::success();
}

/// An axis of extent 1 lies nowhere in storage, so only the reshape tells what is repeated.
llvm::LogicalResult repeatAlongMergedAxis(ReshapeOp reshape, mlir::PatternRewriter &rewriter) {
  auto gather = behindReshapes(reshape).getDefiningOp<GatherOp>();
  if (!gather || shapeOf(gather.getInput())[gather.getAxis()] != 1 ||
      shapeOf(reshape).size() >= shapeOf(gather).size())
    return rewriter.notifyMatchFailure(reshape, "it does not merge an axis of copies");
  const int64_t copies = shapeOf(gather)[gather.getAxis()];
  const int64_t copied = compiler::elementsAfter(shapeOf(gather), gather.getAxis());
  Shape shape = shapeOf(reshape);
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const int64_t step = compiler::elementsAfter(shape, axis), inner = copied / step;
    if (copied % step != 0 || shape[axis] % (copies * inner) != 0 ||
        shape[axis] > limits::kGatheredExtent)
      continue;
    std::vector<int64_t> indices(shape[axis]);
    for (int64_t index = 0; index < shape[axis]; ++index)
      indices[index] = index / (copies * inner) * inner + index % inner;
    shape[axis] /= copies;
    const mlir::Value merged = createReshape(rewriter, reshape.getLoc(), gather.getInput(), shape);
    rewriter.replaceOp(reshape, createGather(rewriter, gather.getLoc(), merged, axis,
                                             ops::IndexRuns::of(indices)));
    return llvm::success();
  }
  return rewriter.notifyMatchFailure(reshape, "it spreads the copies over several axes");
}

struct ComposeGathersPass : impl::ComposeGathersPassBase<ComposeGathersPass> {
  void runOnOperation() override {
    if (llvm::failed(applyPatterns(getOperation(), joinPartsOfOneTensor, repeatAlongMergedAxis)))
      signalPassFailure();
  }
};

} // namespace
} // namespace npuvae::nn
