#include "compiler/dialect/nn/nn.h"
#include "compiler/dialect/nn/transforms/passes.h"
#include "compiler/dialect/nn/transforms/patterns.h"

namespace npuvae::nn {

#define GEN_PASS_DEF_FOLDPADSPASS
#include "compiler/dialect/nn/transforms/passes.pass-decls.inc"

namespace {

using llvm::LogicalResult;
using mlir::PatternRewriter;

LogicalResult padAfterTranspose(TransposeOp transpose, PatternRewriter &rewriter) {
  auto pad = transpose.getInput().getDefiningOp<PadOp>();
  if (!pad)
    return rewriter.notifyMatchFailure(transpose, "its input is not padded");
  const llvm::ArrayRef<int64_t> order = transpose.getPermutation();
  const mlir::Value moved = TransposeOp::create(
      rewriter, transpose.getLoc(),
      tensorType(rewriter.getContext(), compiler::permuted(shapeOf(pad.getInput()), order)),
      pad.getInput(), order);
  rewriter.replaceOp(transpose, PadOp::create(rewriter, pad.getLoc(), transpose.getType(), moved,
                                              compiler::permuted(pad.getBefore(), order)));
  return llvm::success();
}

/// A texture that tiles one way is padded with zeros the other way, and that may come first.
LogicalResult padAfterGather(GatherOp gather, PatternRewriter &rewriter) {
  auto pad = gather.getInput().getDefiningOp<PadOp>();
  const uint64_t axis = gather.getAxis();
  if (!pad || shapeOf(pad)[axis] != shapeOf(pad.getInput())[axis])
    return rewriter.notifyMatchFailure(gather, "its input is not padded on other axes alone");
  const mlir::Value picked =
      createGather(rewriter, gather.getLoc(), pad.getInput(), axis, gather.picked());
  rewriter.replaceOp(
      gather, PadOp::create(rewriter, pad.getLoc(), gather.getType(), picked, pad.getBefore()));
  return llvm::success();
}

/// A signal is convolved as an image of one row, and a frame as an image without its time axis.
LogicalResult padAfterSqueezing(ReshapeOp reshape, PatternRewriter &rewriter) {
  const auto longAxes = [](const Shape &shape) {
    return llvm::filter_to_vector(llvm::seq(shape.size()),
                                  [&](size_t axis) { return shape[axis] > 1; });
  };
  auto pad = reshape.getInput().getDefiningOp<PadOp>();
  const Shape from = shapeOf(reshape.getInput()), to = shapeOf(reshape);
  const auto isAlike = [&](size_t old, size_t axis) { return from[old] == to[axis]; };
  if (!pad || !std::ranges::equal(longAxes(from), longAxes(to), isAlike))
    return rewriter.notifyMatchFailure(reshape, "it does more than squeeze a padded tensor");
  Shape unpadded = to, before(to.size());
  for (const auto [old, axis] : llvm::zip_equal(longAxes(from), longAxes(to))) {
    unpadded[axis] = shapeOf(pad.getInput())[old];
    before[axis] = pad.getBefore()[old];
  }
  const mlir::Value inner = ReshapeOp::create(
      rewriter, reshape.getLoc(), tensorType(rewriter.getContext(), unpadded), pad.getInput());
  rewriter.replaceOp(reshape,
                     PadOp::create(rewriter, pad.getLoc(), reshape.getType(), inner, before));
  return llvm::success();
}

LogicalResult foldPadIntoConv(ConvOp conv, PatternRewriter &rewriter) {
  auto pad = conv.getInput().getDefiningOp<PadOp>();
  if (!pad)
    return rewriter.notifyMatchFailure(conv, "its input is not padded");
  const Shape from = shapeOf(pad.getInput()), to = shapeOf(pad);
  if (from[0] != to[0] || from[3] != to[3])
    return rewriter.notifyMatchFailure(conv, "the batch or the channels are padded");
  ops::ConvGeometry geometry = geometryOf(conv);
  for (const auto &[index, axis] : {std::pair(1, &geometry.down), std::pair(2, &geometry.across)}) {
    axis->padBefore += pad.getBefore()[index];
    axis->padAfter += to[index] - from[index] - pad.getBefore()[index];
  }
  rewriter.replaceOp(conv, createConv(rewriter, rewriter.getFusedLoc({conv.getLoc(), pad.getLoc()}),
                                      pad.getInput(), conv.getWeights(), conv.getBias(), geometry));
  return llvm::success();
}

struct FoldPadsPass : impl::FoldPadsPassBase<FoldPadsPass> {
  void runOnOperation() override {
    if (llvm::failed(applyPatterns(getOperation(), padAfterTranspose, padAfterGather,
                                   padAfterSqueezing, foldPadIntoConv)))
      signalPassFailure();
  }
};

} // namespace
} // namespace npuvae::nn
