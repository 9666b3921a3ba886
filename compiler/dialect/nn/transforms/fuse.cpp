// Local rewrites on channels-last layers.
#include "compiler/dialect/nn/nn.h"
#include "compiler/dialect/nn/transforms/passes.h"
#include "compiler/dialect/nn/transforms/patterns.h"
#include "compiler/dialect/nn/transforms/selection.h"
#include "compiler/dialect/nn/transforms/shared_constant.h"
#include "compiler/support/rearrange.h"

namespace npuvae::nn {

#define GEN_PASS_DEF_FUSEPASS
#define GEN_PASS_DEF_SCALEQUERIESPASS
#include "compiler/dialect/nn/transforms/passes.pass-decls.inc"

namespace {

using llvm::LogicalResult;
using mlir::PatternRewriter;

/// Replaces `op`, whose work `layer` now does, with the layer's result.
void absorb(mlir::Operation *layer, mlir::Operation *op, PatternRewriter &rewriter) {
  rewriter.modifyOpInPlace(layer, [&] { layer->setLoc(fusedLocation(layer, op)); });
  rewriter.replaceOp(op, layer->getResults());
}

/// The factor, if the affine multiplies every channel by one number and adds nothing.
std::optional<float> plainFactor(AffineOp affine) {
  if (!affine || !hasConstantParameters(affine))
    return std::nullopt;
  const Floats scale = constantValue(affine.getScale());
  if (!isAll(scale, scale.front()) || !isAll(constantValue(affine.getShift()), 0.0F))
    return std::nullopt;
  return scale.front();
}

/// Moves an affine that only scales the scores or the keys to the queries.
LogicalResult moveScaleToQueries(AffineOp affine, PatternRewriter &rewriter) {
  const std::optional<float> factor = plainFactor(affine);
  if (!factor)
    return rewriter.notifyMatchFailure(affine, "it does more than scale");
  auto scores = affine.getInput().getDefiningOp<MatMulOp>();
  if (!scores || !scores->hasOneUse()) {
    const bool isRightOperand = affine->hasOneUse() && affine->use_begin()->getOperandNumber() == 1;
    scores = isRightOperand ? llvm::dyn_cast<MatMulOp>(*affine->user_begin()) : nullptr;
  }
  if (!scores || !scores.getTransposeRhs())
    return rewriter.notifyMatchFailure(affine, "it scales neither scores nor keys");

  rewriter.setInsertionPoint(scores);
  const mlir::Value queries = scores.getLhs();
  const auto filled = [&](float value) {
    return createConstant(rewriter, affine.getLoc(),
                          Floats::filled({shapeOf(queries).back()}, value));
  };
  const mlir::Value scale = filled(*factor), shift = filled(0);
  const mlir::Value scaled =
      AffineOp::create(rewriter, affine.getLoc(), queries.getType(), queries, scale, shift);
  rewriter.modifyOpInPlace(scores, [&] { scores.getLhsMutable().assign(scaled); });
  rewriter.replaceOp(affine, affine.getInput());
  return llvm::success();
}

LogicalResult dropIdleAffine(AffineOp affine, PatternRewriter &rewriter) {
  if (plainFactor(affine) != 1.0F)
    return rewriter.notifyMatchFailure(affine, "it changes its input");
  if (mlir::Operation *producer = affine.getInput().getDefiningOp())
    absorb(producer, affine, rewriter);
  else
    rewriter.replaceOp(affine, affine.getInput());
  return llvm::success();
}

/// A layer's first constant has an entry, or a row of them, for each channel of its result.
Floats scaleRows(const Floats &rows, const Floats &scale) {
  if (isAll(scale, 1.0F))
    return rows;
  Shape column(rows.shape().size(), 1);
  column.front() = scale.size();
  return zipElements(rows.shape(), rows, scale.reshaped(column), std::multiplies());
}

LogicalResult foldAffineIntoLayer(AffineOp affine, PatternRewriter &rewriter) {
  mlir::Operation *layer = affine.getInput().getDefiningOp();
  if (!hasConstantParameters(affine) || !hasConstantParameters(layer) || !layer->hasOneUse())
    return rewriter.notifyMatchFailure(affine, "it is not the only reader of a layer's result");
  if (auto norm = llvm::dyn_cast<GroupNormOp>(layer); norm && norm.getSilu())
    return rewriter.notifyMatchFailure(affine, "a SiLU lies between it and the layer's constants");

  const Floats scale = constantValue(affine.getScale());
  const Floats weights = scaleRows(constantValue(layer->getOperand(1)), scale);
  const Floats bias =
      zipElements(scale.shape(), scaleRows(constantValue(layer->getOperand(2)), scale),
                  constantValue(affine.getShift()), std::plus());
  rewriter.setInsertionPoint(layer);
  rewriter.modifyOpInPlace(layer, [&] {
    layer->setOperand(1, createSharedConstant(rewriter, layer->getLoc(), weights));
    layer->setOperand(2, createSharedConstant(rewriter, layer->getLoc(), bias));
  });
  absorb(layer, affine, rewriter);
  return llvm::success();
}

LogicalResult foldSiluIntoGroupNorm(PointwiseOp silu, PatternRewriter &rewriter) {
  auto norm = silu.getInput().getDefiningOp<GroupNormOp>();
  if (!silu.is(ops::PointwiseKind::Silu) || !norm || norm.getSilu() || !norm->hasOneUse())
    return rewriter.notifyMatchFailure(silu, "it is no SiLU that alone reads a plain group norm");
  rewriter.modifyOpInPlace(norm, [&] { norm.setSilu(true); });
  absorb(norm, silu, rewriter);
  return llvm::success();
}

/// Undoes the packing of queries, keys and values into one projection. Functions of each channel
/// that lie between the two, as before a swap to BGR, go along.
LogicalResult narrowProjection(GatherOp gather, PatternRewriter &rewriter) {
  llvm::SmallVector<mlir::Operation *> layers = {gather.getInput().getDefiningOp()};
  while (llvm::isa_and_present<PointwiseOp, AffineOp>(layers.back()) &&
         layers.back()->hasOneUse() &&
         llvm::all_of(layers.back()->getOperands().drop_front(), isConstant))
    layers.push_back(layers.back()->getOperand(0).getDefiningOp());
  const Shape shape = shapeOf(gather);
  if (!mixesAllChannels(layers.back()) || gather.getAxis() != shape.size() - 1 ||
      shape.back() > shapeOf(gather.getInput()).back())
    return rewriter.notifyMatchFailure(gather, "it does not select channels of a projection");
  const std::vector<int64_t> channels = gather.picked().indices();
  mlir::Value value = layers.back()->getOperand(0);
  for (mlir::Operation *layer : llvm::reverse(layers)) {
    llvm::SmallVector<mlir::Value> operands = {value};
    for (const mlir::Value rows : layer->getOperands().drop_front())
      operands.push_back(createSharedConstant(rewriter, layer->getLoc(),
                                              gathered(constantValue(rows), 0, channels)));
    value = copyLayer(layer, fusedLocation(layer, gather), gather.getType(), operands, rewriter)
                ->getResult(0);
  }
  rewriter.replaceOp(gather, value);
  return llvm::success();
}

/// Older models project queries, keys and values with 1x1 convolutions.
LogicalResult projectTokens(ReshapeOp tokens, PatternRewriter &rewriter) {
  auto conv = tokens.getInput().getDefiningOp<ConvOp>();
  Shape shape = shapeOf(tokens);
  if (!hasConstantParameters(conv) || !conv->hasOneUse() || !geometryOf(conv).isPlain(1) ||
      shape.size() != 3 || shape.back() != shapeOf(conv).back())
    return rewriter.notifyMatchFailure(tokens, "it is not the only reader of a 1x1 convolution");
  const Shape matrix = {shape.back(), shapeOf(conv.getInput()).back()};
  shape.back() = matrix.back();
  const mlir::Value input = ReshapeOp::create(
      rewriter, tokens.getLoc(), tensorType(rewriter.getContext(), shape), conv.getInput());
  const mlir::Value weights = createSharedConstant(
      rewriter, conv.getLoc(), constantValue(conv.getWeights()).reshaped(matrix));
  rewriter.replaceOp(tokens, LinearOp::create(rewriter, conv.getLoc(), tokens.getType(), input,
                                              weights, conv.getBias()));
  return llvm::success();
}

/// A pixel shuffle of channels that are repeated for every pixel of a block is an upsampling.
LogicalResult upsampleRepeatedChannels(DepthToSpaceOp blocks, PatternRewriter &rewriter) {
  auto gather = blocks.getInput().getDefiningOp<GatherOp>();
  const Shape from = shapeOf(blocks.getInput()), to = shapeOf(blocks);
  const int64_t pixels = from[3] / to[3];
  if (!runsAlongChannels(gather) || to[1] * to[2] != from[1] * from[2] * pixels)
    return rewriter.notifyMatchFailure(blocks, "it does not spread picked channels, or crops");
  const std::vector<int64_t> picked = gather.picked().indices();
  const auto sourceOf = [&](int64_t channel, int64_t pixel) {
    return picked[blocks.getChannelMajor() ? channel * pixels + pixel : pixel * to[3] + channel];
  };
  std::vector<int64_t> channels;
  for (int64_t channel = 0; channel < to[3]; ++channel) {
    for (int64_t pixel = 1; pixel < pixels; ++pixel)
      if (sourceOf(channel, pixel) != sourceOf(channel, 0))
        return rewriter.notifyMatchFailure(blocks, "the pixels of a block differ");
    channels.push_back(sourceOf(channel, 0));
  }
  const mlir::Value input = pickChannels(gather.getInput(), channels, gather.getLoc(), rewriter);
  rewriter.replaceOp(
      blocks, UpsampleOp::create(rewriter, fusedLocation(blocks, gather), blocks.getType(), input));
  return llvm::success();
}

/// The convolutions of one group whose channels reach `value` alone and each on its own, through
/// sums and functions of each element. None if anything else does.
llvm::SmallVector<ConvOp> findChannelSources(mlir::Value value) {
  llvm::SmallVector<ConvOp> sources;
  for (llvm::SmallVector<mlir::Value> pending = {value}; !pending.empty();) {
    mlir::Operation *op = pending.pop_back_val().getDefiningOp();
    if (!op || !op->hasOneUse())
      return {};
    if (llvm::isa<PointwiseOp, AddOp>(op))
      llvm::append_range(pending, op->getOperands());
    else if (llvm::isa<ConvOp>(op) && mixesAllChannels(op))
      sources.push_back(llvm::cast<ConvOp>(op));
    else
      return {};
  }
  return sources;
}

LogicalResult orderChannelsByPixel(DepthToSpaceOp blocks, PatternRewriter &rewriter) {
  if (!blocks.getChannelMajor())
    return rewriter.notifyMatchFailure(blocks, "its channels are in that order already");
  mlir::Value input = blocks.getInput();
  llvm::SmallVector<ConvOp> sources = findChannelSources(input);
  if (const int64_t count = shapeOf(input).back(); sources.empty())
    input = sources.emplace_back(llvm::cast<ConvOp>(
        createSelection(rewriter, blocks.getLoc(), input, ops::IndexRuns::all(count).indices())));

  const int64_t channels = shapeOf(blocks).back(), pixels = shapeOf(input).back() / channels;
  for (ConvOp conv : sources) {
    rewriter.setInsertionPoint(conv);
    rewriter.modifyOpInPlace(conv, [&] {
      for (mlir::OpOperand &operand : conv->getOpOperands().drop_front()) {
        const Floats rows = constantValue(operand.get());
        operand.set(
            createSharedConstant(rewriter, conv.getLoc(),
                                 rows.reshaped({channels, pixels, rows.size() / channels / pixels})
                                     .transposed({1, 0, 2})
                                     .reshaped(rows.shape())));
      }
    });
  }
  rewriter.modifyOpInPlace(blocks, [&] {
    blocks.getInputMutable().assign(input);
    blocks.setChannelMajor(false);
  });
  return llvm::success();
}

struct ScaleQueriesPass : impl::ScaleQueriesPassBase<ScaleQueriesPass> {
  void runOnOperation() override {
    if (llvm::failed(applyPatterns(getOperation(), moveScaleToQueries)))
      signalPassFailure();
  }
};

struct FusePass : impl::FusePassBase<FusePass> {
  void runOnOperation() override {
    if (llvm::failed(applyPatterns(getOperation(), dropIdleAffine, foldAffineIntoLayer,
                                   foldSiluIntoGroupNorm, narrowProjection, projectTokens,
                                   upsampleRepeatedChannels)) ||
        llvm::failed(applyPatterns(getOperation(), orderChannelsByPixel)))
      signalPassFailure();
  }
};

} // namespace
} // namespace npuvae::nn
