#include "compiler/dialect/nn/transforms/passes.h"
#include "compiler/dialect/nn/transforms/patterns.h"
#include "compiler/dialect/nn/transforms/selection.h"
#include "compiler/support/rearrange.h"

namespace npuvae::nn {

#define GEN_PASS_DEF_SPLITCHANNELSPASS
#include "compiler/dialect/nn/transforms/passes.pass-decls.inc"

namespace {

using llvm::LogicalResult;
using mlir::PatternRewriter;

int64_t channelCountOf(mlir::Value value) {
  return shapeOf(value).back();
}

mlir::Value joinChannels(mlir::ValueRange parts, mlir::Operation *like, PatternRewriter &rewriter) {
  if (parts.size() == 1)
    return parts.front();
  const mlir::Value result = like->getResult(0);
  return ConcatOp::create(rewriter, like->getLoc(), result.getType(), parts,
                          shapeOf(result).size() - 1);
}

/// A linear attention has the ReLU in it.
LogicalResult dropRectifiers(LinearAttentionOp attention, PatternRewriter &rewriter) {
  for (mlir::OpOperand &operand : attention->getOpOperands().take_front(2)) {
    auto relu = behindReshapes(operand.get()).getDefiningOp<PointwiseOp>();
    if (!relu || !relu.is(ops::PointwiseKind::Relu))
      continue;
    const mlir::Value input =
        createReshape(rewriter, attention.getLoc(), relu.getInput(), shapeOf(attention));
    rewriter.modifyOpInPlace(attention, [&] {
      operand.set(input);
      attention->setLoc(fusedLocation(attention, relu));
    });
    return llvm::success();
  }
  return rewriter.notifyMatchFailure(attention, "neither queries nor keys come from a ReLU");
}

/// A concat of projections of one tensor is a wider projection.
LogicalResult joinProjections(ConcatOp concat, PatternRewriter &rewriter) {
  mlir::Operation *first = concat.getParts().front().getDefiningOp();
  const auto isLikeFirst = [&](mlir::Value part) {
    mlir::Operation *layer = part.getDefiningOp();
    return mixesAllChannels(layer) && part.hasOneUse() && layer->getName() == first->getName() &&
           behindReshapes(layer->getOperand(0)) == behindReshapes(first->getOperand(0)) &&
           layer->getOperand(0).getType() == first->getOperand(0).getType() &&
           layer->getAttrDictionary() == first->getAttrDictionary() &&
           llvm::equal(llvm::drop_begin(shapeOf(layer->getOperand(1))),
                       llvm::drop_begin(shapeOf(first->getOperand(1))));
  };
  if (!runsAlongChannels(concat) || !llvm::all_of(concat.getParts(), isLikeFirst) ||
      !canSelect(elementCount(shapeOf(first->getOperand(1))) / channelCountOf(first->getResult(0)),
                 channelCountOf(concat)))
    return rewriter.notifyMatchFailure(concat, "its parts are not projections of one tensor");
  llvm::SmallVector<mlir::Value> operands = {first->getOperand(0)};
  for (const unsigned index : {1, 2}) {
    std::vector<Floats> rows;
    for (const mlir::Value part : concat.getParts())
      rows.push_back(constantValue(part.getDefiningOp()->getOperand(index)));
    operands.push_back(
        createConstant(rewriter, first->getLoc(), compiler::concatenated<float>(rows, 0)));
  }
  mlir::Operation *joined = copyLayer(first, first->getLoc(), concat.getType(), operands, rewriter);
  for (const mlir::Value part : concat.getParts().drop_front())
    joined->setLoc(fusedLocation(joined, part.getDefiningOp()));
  joined->setLoc(fusedLocation(joined, concat));
  rewriter.replaceOp(concat, joined);
  return llvm::success();
}

LogicalResult pickFromEachPart(GatherOp gather, PatternRewriter &rewriter) {
  auto concat = gather.getInput().getDefiningOp<ConcatOp>();
  if (!runsAlongChannels(gather) || !runsAlongChannels(concat))
    return rewriter.notifyMatchFailure(gather, "it picks no channels of a concat");
  const std::vector<int64_t> picked = gather.picked().indices();
  if (std::ranges::adjacent_find(picked, std::greater_equal()) != picked.end())
    return rewriter.notifyMatchFailure(gather, "it reorders or repeats channels");
  llvm::SmallVector<mlir::Value> parts;
  int64_t start = 0;
  for (const mlir::Value part : concat.getParts()) {
    std::vector<int64_t> own;
    for (const int64_t channel : picked)
      if (channel >= start && channel < start + channelCountOf(part))
        own.push_back(channel - start);
    if (!own.empty())
      parts.push_back(pickChannels(part, own, fusedLocation(gather, concat), rewriter));
    start += channelCountOf(part);
  }
  rewriter.replaceOp(gather, joinChannels(parts, gather, rewriter));
  return llvm::success();
}

LogicalResult dropRepeatedGather(GatherOp gather, PatternRewriter &rewriter) {
  for (mlir::Operation *user : gather.getInput().getUsers()) {
    auto earlier = llvm::dyn_cast<GatherOp>(user);
    if (earlier && earlier->isBeforeInBlock(gather) && earlier.getAxis() == gather.getAxis() &&
        earlier.getRuns() == gather.getRuns()) {
      rewriter.replaceOp(gather, earlier);
      return llvm::success();
    }
  }
  return rewriter.notifyMatchFailure(gather, "no earlier gather picks the same");
}

/// A layer whose channels fall into groups that do not mix.
struct ChannelGroups {
  int64_t inputs = 1;
  int64_t outputs = 1;

  /// The inputs behind these outputs, or none unless those are whole groups.
  std::vector<int64_t> inputsOf(llvm::ArrayRef<int64_t> picked) const {
    std::vector<int64_t> channels;
    for (int64_t index = 0; index < std::ssize(picked); ++index) {
      const int64_t group = picked[index / outputs * outputs] / outputs;
      if (std::ssize(picked) % outputs != 0 || picked[index] != group * outputs + index % outputs)
        return {};
      if (index % outputs == 0)
        llvm::append_range(channels, llvm::seq(group * inputs, (group + 1) * inputs));
    }
    return channels;
  }
};

/// Where gathers share out a layer's channels, each gets a layer of its own and goes before it.
template <typename Layer>
LogicalResult splitAmongReaders(Layer layer, PatternRewriter &rewriter) {
  auto conv = llvm::dyn_cast<ConvOp>(layer.getOperation());
  const ChannelGroups groups =
      conv ? ChannelGroups{geometryOf(conv).groupDepth, geometryOf(conv).groupOutputs}
           : ChannelGroups();
  llvm::SmallVector<GatherOp> readers;
  int64_t read = 0;
  for (mlir::Operation *user : layer->getUsers()) {
    auto gather = llvm::dyn_cast<GatherOp>(user);
    if (!runsAlongChannels(gather) || groups.inputsOf(gather.picked().indices()).empty())
      return rewriter.notifyMatchFailure(layer, "a reader does not pick whole groups");
    readers.push_back(gather);
    read += channelCountOf(gather);
  }
  if (readers.size() < 2 || read > channelCountOf(layer) ||
      !llvm::all_of(layer->getOperands().drop_front(), isConstant))
    return rewriter.notifyMatchFailure(layer, "its readers do not share out its channels");

  llvm::sort(readers, [](GatherOp one, GatherOp other) { return one->isBeforeInBlock(other); });
  for (GatherOp gather : readers) {
    const std::vector<int64_t> picked = gather.picked().indices();
    const mlir::Location location = fusedLocation(layer, gather);
    llvm::SmallVector<mlir::Value> operands = {
        pickChannels(layer->getOperand(0), groups.inputsOf(picked), gather.getLoc(), rewriter)};
    for (const mlir::Value rows : layer->getOperands().drop_front())
      operands.push_back(
          createConstant(rewriter, location, gathered(constantValue(rows), 0, picked)));
    if (conv) {
      ops::ConvGeometry geometry = geometryOf(conv);
      geometry.groups = std::ssize(picked) / groups.outputs;
      ConvOp part = createConv(rewriter, location, operands[0], operands[1], operands[2], geometry);
      part->setDiscardableAttrs(conv->getDiscardableAttrDictionary());
      rewriter.replaceOp(gather, part);
    } else {
      rewriter.replaceOp(gather, copyLayer(layer, location, gather.getType(), operands, rewriter));
    }
  }
  return llvm::success();
}

/// Heads do not mix, so those that come from different layers need not be joined.
LogicalResult attendToEachPart(LinearAttentionOp attention, PatternRewriter &rewriter) {
  const auto concats = llvm::map_to_vector(
      attention->getOperands(), [](mlir::Value value) { return value.getDefiningOp<ConcatOp>(); });
  const int64_t depth = channelCountOf(attention) / attention.getHeadsAttr().getInt();
  if (!llvm::all_of(concats, [&](ConcatOp concat) {
        return runsAlongChannels(concat) &&
               llvm::equal(concat->getOperandTypes(), concats[0]->getOperandTypes()) &&
               llvm::all_of(concat.getParts(),
                            [&](mlir::Value part) { return channelCountOf(part) % depth == 0; });
      }))
    return rewriter.notifyMatchFailure(attention, "its operands are not joined from whole heads");
  llvm::SmallVector<mlir::Value> parts;
  for (const auto [queries, keys, values] : llvm::zip_equal(
           concats[0]->getOperands(), concats[1]->getOperands(), concats[2]->getOperands()))
    parts.push_back(
        LinearAttentionOp::create(rewriter, attention.getLoc(), queries.getType(), queries, keys,
                                  values, channelCountOf(queries) / depth, attention.getEpsilon()));
  rewriter.replaceOp(attention, joinChannels(parts, attention, rewriter));
  return llvm::success();
}

struct SplitChannelsPass : impl::SplitChannelsPassBase<SplitChannelsPass> {
  void runOnOperation() override {
    if (llvm::failed(applyPatterns(getOperation(), dropRectifiers, joinProjections)) ||
        llvm::failed(applyPatterns(getOperation(), pickFromEachPart, dropRepeatedGather,
                                   splitAmongReaders<ConvOp>, splitAmongReaders<PointwiseOp>,
                                   splitAmongReaders<AffineOp>, attendToEachPart)))
      signalPassFailure();
  }
};

} // namespace
} // namespace npuvae::nn
