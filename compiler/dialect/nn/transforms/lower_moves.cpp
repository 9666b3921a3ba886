#include "compiler/dialect/nn/transforms/passes.h"
#include "compiler/dialect/nn/transforms/patterns.h"
#include "compiler/dialect/nn/transforms/pooling.h"
#include "compiler/dialect/nn/transforms/selection.h"
#include "compiler/support/rearrange.h"
#include "support/limits.h"

namespace npuvae::nn {

#define GEN_PASS_DEF_LOWERMOVESPASS
#include "compiler/dialect/nn/transforms/passes.pass-decls.inc"

namespace {

using llvm::LogicalResult;
using mlir::PatternRewriter;

/// The same product of another input.
mlir::Value withInput(mlir::Operation *product, mlir::Location location, mlir::Value input,
                      const Floats &weights, const Floats &bias, PatternRewriter &rewriter) {
  const std::array operands = {input, createConstant(rewriter, location, weights),
                               createConstant(rewriter, location, bias)};
  return copyLayer(product, location, product->getResult(0).getType(), operands, rewriter)
      ->getResult(0);
}

template <typename Product>
LogicalResult multiplyEachPart(Product product, PatternRewriter &rewriter) {
  auto concat = product.getInput().template getDefiningOp<ConcatOp>();
  if (!runsAlongChannels(concat) || !mixesAllChannels(product))
    return rewriter.notifyMatchFailure(product, "it does not mix the channels of a concat");
  const Floats weights = constantValue(product.getWeights());
  Floats bias = constantValue(product.getBias());
  mlir::Value sum;
  int64_t start = 0;
  for (const mlir::Value part : concat.getParts()) {
    const int64_t channels = shapeOf(part).back();
    sum = addTo(sum,
                withInput(product, fusedLocation(product, concat), part,
                          weights.sliced(1, start, channels), bias, rewriter),
                rewriter);
    bias = Floats::filled(bias.shape(), 0);
    start += channels;
  }
  rewriter.replaceOp(product, sum);
  return llvm::success();
}

template <typename Product>
LogicalResult gatherInWeights(Product product, PatternRewriter &rewriter) {
  auto gather = product.getInput().template getDefiningOp<GatherOp>();
  if (!runsAlongChannels(gather) || !mixesAllChannels(product) ||
      shapeOf(gather.getInput()).back() > shapeOf(gather).back())
    return rewriter.notifyMatchFailure(product, "it reads no gather, or would grow wider");
  const Floats weights =
      compiler::scattered(constantValue(product.getWeights()), 1, gather.picked().indices(),
                          shapeOf(gather.getInput()).back());
  rewriter.replaceOp(product, withInput(product, fusedLocation(product, gather), gather.getInput(),
                                        weights, constantValue(product.getBias()), rewriter));
  return llvm::success();
}

LogicalResult selectChannels(GatherOp gather, PatternRewriter &rewriter) {
  if (!runsAlongChannels(gather) ||
      !canSelect(shapeOf(gather.getInput()).back(), shapeOf(gather).back()))
    return rewriter.notifyMatchFailure(gather, "no product can pick that");
  rewriter.replaceOp(gather, createSelection(rewriter, gather.getLoc(), gather.getInput(),
                                             gather.picked().indices()));
  return llvm::success();
}

LogicalResult addSelectedParts(ConcatOp concat, PatternRewriter &rewriter) {
  if (!runsAlongChannels(concat) || !canSelect(shapeOf(concat).back(), shapeOf(concat).back()))
    return rewriter.notifyMatchFailure(concat, "no product can place its parts");
  mlir::Value sum;
  int64_t start = 0;
  for (const mlir::Value part : concat.getParts()) {
    std::vector<int64_t> sources(shapeOf(concat).back(), -1);
    std::iota(sources.begin() + start, sources.begin() + start + shapeOf(part).back(), 0);
    sum = addTo(sum, createSelection(rewriter, concat.getLoc(), part, sources)->getResult(0),
                rewriter);
    start += shapeOf(part).back();
  }
  rewriter.replaceOp(concat, sum);
  return llvm::success();
}

/// Only a linear can write values with their blocks along the tokens.
LogicalResult projectValuesApart(MatMulOp product, PatternRewriter &rewriter) {
  const mlir::Value values = product.getRhs();
  auto linear = values.getDefiningOp<LinearOp>();
  const int64_t channels = shapeOf(values).back();
  if (product.getTransposeRhs() || shapeOf(values).size() != 3 || (linear && values.hasOneUse()) ||
      !canSelect(channels, channels))
    return rewriter.notifyMatchFailure(product, "it needs no projection of its own");
  mlir::Operation *own = linear ? rewriter.clone(*linear)
                                : createSelection(rewriter, product.getLoc(), values,
                                                  ops::IndexRuns::all(channels).indices());
  rewriter.modifyOpInPlace(product, [&] { product.getRhsMutable().assign(own->getResult(0)); });
  return llvm::success();
}

/// The rows and the columns that repeating each pixel picks.
std::array<ops::IndexRuns, 2> repeating(const Shape &from, const Shape &to) {
  return {ops::IndexRuns{{{0, from[1], 1, to[1] / from[1]}}},
          ops::IndexRuns{{{0, from[2], 1, to[2] / from[2]}}}};
}

LogicalResult repeatByGathering(UpsampleOp upsample, PatternRewriter &rewriter) {
  const Shape from = shapeOf(upsample.getInput()), to = shapeOf(upsample);
  if (doublesBothWays(from, to))
    return rewriter.notifyMatchFailure(upsample, "the op list has this upsampling");
  const auto [rows, columns] = repeating(from, to);
  rewriter.replaceOp(upsample, createGatherPixels(rewriter, upsample.getLoc(), upsample.getInput(),
                                                  rows, columns));
  return llvm::success();
}

/// An upsampling can be folded into the convolution after it.
LogicalResult recognizeUpsampling(GatherPixelsOp gather, PatternRewriter &rewriter) {
  const Shape from = shapeOf(gather.getInput()), to = shapeOf(gather);
  if (!doublesBothWays(from, to) ||
      repeating(from, to) != std::array{gather.picked(1), gather.picked(2)})
    return rewriter.notifyMatchFailure(gather, "it does not double each pixel");
  rewriter.replaceOpWithNewOp<UpsampleOp>(gather, gather.getType(), gather.getInput());
  return llvm::success();
}

LogicalResult joinPixelGathers(GatherPixelsOp second, PatternRewriter &rewriter) {
  auto first = second.getInput().getDefiningOp<GatherPixelsOp>();
  if (!first || !first->hasOneUse() ||
      std::max({shapeOf(first)[1], shapeOf(first)[2], shapeOf(second)[1], shapeOf(second)[2]}) >
          limits::kGatheredExtent)
    return rewriter.notifyMatchFailure(second, "it is not the only reader of a gather");
  const auto picked = [&](int64_t axis) {
    const std::vector<int64_t> earlier = first.picked(axis).indices();
    std::vector<int64_t> indices = second.picked(axis).indices();
    for (int64_t &index : indices)
      index = earlier[index];
    return ops::IndexRuns::of(indices);
  };
  rewriter.replaceOp(second, createGatherPixels(rewriter, fusedLocation(second, first),
                                                first.getInput(), picked(1), picked(2)));
  return llvm::success();
}

struct LowerMovesPass : impl::LowerMovesPassBase<LowerMovesPass> {
  void runOnOperation() override {
    if (llvm::failed(applyPatterns(getOperation(), multiplyEachPart<ConvOp>,
                                   multiplyEachPart<LinearOp>, gatherInWeights<ConvOp>,
                                   gatherInWeights<LinearOp>, repeatByGathering, joinPixelGathers,
                                   recognizeUpsampling, convolveBlocks)) ||
        llvm::failed(applyPatterns(getOperation(), selectChannels, addSelectedParts)) ||
        llvm::failed(applyPatterns(getOperation(), projectValuesApart)))
      signalPassFailure();
  }
};

} // namespace
} // namespace npuvae::nn
