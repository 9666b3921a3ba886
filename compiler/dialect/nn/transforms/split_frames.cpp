#include "compiler/dialect/nn/ports.h"
#include "compiler/dialect/nn/transforms/frame_convolution.h"
#include "compiler/dialect/nn/transforms/frame_flow.h"
#include "compiler/dialect/nn/transforms/frames.h"
#include "compiler/dialect/nn/transforms/passes.h"
#include "compiler/dialect/nn/transforms/rebuild.h"
#include "support/error.h"
#include "support/limits.h"

#include <llvm/ADT/TypeSwitch.h>
#include <mlir/Dialect/Utils/IndexingUtils.h>

namespace npuvae::nn {

#define GEN_PASS_DEF_SPLITFRAMESPASS
#include "compiler/dialect/nn/transforms/passes.pass-decls.inc"

namespace {

/// A layer takes a dozen primitives or so. With far more, the op list would pass its limit.
constexpr int64_t kMostFrameOps = 50 * limits::kNodes;

/// Adds a port's attributes to the list, once for each of its frames.
void addPortAttributes(llvm::SmallVectorImpl<mlir::DictionaryAttr> &list, mlir::Builder builder,
                       mlir::DictionaryAttr given, const Shape &shape, const FrameSplit &split) {
  if (std::ssize(list) + split.frames() > limits::kPorts)
    throw Error("the inputs, and the outputs, may have {} frames in all; export fewer frames, or "
                "one step with its caches as state",
                limits::kPorts);
  mlir::NamedAttrList attributes(given);
  if (split.frames() > 1) {
    const std::vector<AxisSplit::Factor> factors = split.flattened().factors();
    llvm::SmallVector<int64_t> stacked = llvm::to_vector(llvm::seq<int64_t>(std::ssize(factors)));
    std::ranges::sort(stacked, {},
                      [&](int64_t i) { return std::pair(!factors[i].countsFrames, i); });
    const auto extents = llvm::map_to_vector(stacked, [&](int64_t i) { return factors[i].extent; });
    attributes.set(kFrameCount, builder.getI64IntegerAttr(split.frames()));
    attributes.set(kStackedShape, builder.getDenseI64ArrayAttr(extents));
    attributes.set(kStackedOrder,
                   builder.getDenseI64ArrayAttr(mlir::invertPermutationVector(stacked)));
    attributes.set(kVideoShape, builder.getDenseI64ArrayAttr(shape));
  }
  list.append(split.frames(), attributes.getDictionary(builder.getContext()));
}

/// Where each index comes from, on an axis that the op resizes.
std::function<IndexSource(int64_t)> sourcesOf(mlir::Operation *op, int64_t axis) {
  return llvm::TypeSwitch<mlir::Operation *, std::function<IndexSource(int64_t)>>(op)
      .Case([](SliceOp slice) {
        return [start = slice.getStartAttr().getInt()](int64_t index) {
          return IndexSource{0, start + index};
        };
      })
      .Case([](GatherOp gather) {
        return [picked = gather.picked().indices()](int64_t index) {
          return IndexSource{0, picked[index]};
        };
      })
      .Case([&](PadOp pad) {
        return [before = pad.getBefore()[axis],
                extent = shapeOf(pad.getInput())[axis]](int64_t index) {
          return index >= before && index < before + extent ? IndexSource{0, index - before}
                                                            : IndexSource{};
        };
      })
      .Default([&](mlir::Operation *concat) {
        Shape starts = {0};
        for (const mlir::Value part : concat->getOperands())
          starts.push_back(starts.back() + shapeOf(part)[axis]);
        return [starts](int64_t index) {
          const size_t part = llvm::upper_bound(starts, index) - starts.begin() - 1;
          return IndexSource{part, index - starts[part]};
        };
      });
}

/// Writes each op once for each frame of its result, in order.
class FrameSplitter {
public:
  FrameSplitter(const FrameDemands &demands, mlir::OpBuilder &builder)
      : demands_(demands), builder_(builder) {}

  void record(mlir::Value value, Frames frames) {
    frameOps_ += frames.split.frames();
    if (frameOps_ > kMostFrameOps)
      throw Error("with so many frames, the model would have far more than {} ops; export fewer "
                  "frames, or one step with its caches as state",
                  limits::kNodes);
    frames_.try_emplace(value, std::move(frames));
  }

  void split(mlir::Operation *op) {
    op_ = op;
    // Constants are split by their users.
    if (llvm::isa<ConstantOp>(op))
      return;
    if (op->getNumResults() == 0)
      builder_.clone(*op)->setOperands({});
    else
      record(op->getResult(0), dispatch());
  }

  Frames output(mlir::OpOperand &operand) {
    op_ = operand.getOwner();
    return frameBuilder().withZeros(framesOf(operand.get(), splitOf(operand.get())));
  }

private:
  Frames dispatch() {
    if (resizesAxes(op_))
      return showImages(splitResizing());
    return llvm::TypeSwitch<mlir::Operation *, Frames>(op_)
        .Case([&](ReshapeOp op) { return showImages(splitReshape(op)); })
        .Case([&](TransposeOp op) {
          const FrameSplit split = inheritedSplit();
          const Frames input = framesOf(op.getInput(), splitOf(op.getInput()));
          return copyToEach({split, input.values.transposed(op.getPermutation())},
                            split.frameShape());
        })
        .Case([&](MeanOp op) {
          const FrameSplit split = inheritedSplit();
          const Frames input = framesOf(op.getInput(), splitOfOperand(op->getOpOperand(0), split));
          return copyToEach({split, input.values}, split.frameShape());
        })
        .Case([&](ConvOp op) { return splitConv(op); })
        .Default([&](mlir::Operation *) { return splitLayer(); });
  }

  FrameBuilder frameBuilder() { return {builder_, op_->getLoc()}; }

  mlir::Type type(const Shape &shape) { return tensorType(builder_.getContext(), shape); }

  FrameSplit splitOf(mlir::Value value) const {
    return isConstant(value) ? FrameSplit::none(shapeOf(value)) : frames_.at(value).split;
  }

  Frames framesOf(mlir::Value value, const FrameSplit &split) {
    if (auto constant = value.getDefiningOp<ConstantOp>())
      return frameBuilder().ofConstant(constant, split);
    return frameBuilder().resplit(frames_.at(value), split);
  }

  /// The frames that the operands hand on to the result.
  FrameSplit inheritedSplit() const {
    FrameSplit split = FrameSplit::none(shapeOf(op_->getResult(0)));
    for (mlir::OpOperand &operand : op_->getOpOperands())
      for (const auto [axis, along] : llvm::enumerate(splitOf(operand.get()).axes))
        if (const std::optional<int64_t> carried = carriedAxis(operand, axis);
            carried && along.frames() > split.axes[*carried].frames())
          split.axes[*carried] = along;
    return split;
  }

  /// How a later convolution wants an axis of the result.
  std::optional<AxisSplit> demandOn(int64_t axis) const {
    const auto found = demands_.find(op_->getResult(0));
    return found == demands_.end() ? std::nullopt : std::optional(found->second.axes[axis]);
  }

  mlir::Value copyOp(mlir::ValueRange operands, const Shape &shape) {
    mlir::Operation *copy = builder_.clone(*op_);
    copy->setOperands(operands);
    copy->getResult(0).setType(type(shape));
    return copy->getResult(0);
  }

  /// For an op that makes zeros of zeros. A frame that comes again stays one value.
  Frames mapEach(const Frames &input, llvm::function_ref<mlir::Value(mlir::Value)> apply) {
    llvm::DenseMap<mlir::Value, mlir::Value> results;
    return Frames::generate(input.split, [&](int64_t frame) {
      mlir::Value &result = results[input[frame]];
      return result || !input[frame] ? result : result = apply(input[frame]);
    });
  }

  Frames copyToEach(const Frames &input, const Shape &shape) {
    return mapEach(input, [&](mlir::Value frame) { return copyOp(frame, shape); });
  }

  mlir::Value reshaped(mlir::Value frame, const Shape &shape) {
    return createReshape(builder_, op_->getLoc(), frame, shape);
  }

  /// nn-channels-last looks for the end of a pixel shuffle where a reshape gives four axes.
  Frames showImages(const Frames &frames) {
    const Shape shape = frames.split.frameShape();
    if (shape.size() != kVideoRank || shape[kTimeAxis] != 1 || op_->hasAttr(kPicksFrames))
      return frames;
    Shape image = shape;
    image.erase(image.begin() + kTimeAxis);
    return mapEach(frames,
                   [&](mlir::Value frame) { return reshaped(reshaped(frame, image), shape); });
  }

  Frames splitReshape(ReshapeOp op) {
    const std::optional<FrameSplit> kept = splitOf(op.getInput()).reshaped(shapeOf(op));
    const FrameSplit split = kept.value_or(FrameSplit::none(shapeOf(op)));
    const Frames input = framesOf(op.getInput(), kept ? splitOf(op.getInput())
                                                      : FrameSplit::none(shapeOf(op.getInput())));
    return copyToEach({split, input.values.reshaped(split.counts())}, split.frameShape());
  }

  /// How the result has an axis that the op resizes. Nothing if no frames lie along it.
  std::optional<AxisSplit> splitOfResized(int64_t axis) const {
    const int64_t extent = shapeOf(op_->getResult(0))[axis];
    const AxisSplit wanted = demandOn(axis).value_or(AxisSplit::withinFrame(extent));
    llvm::SmallVector<AxisSplit> known = {wanted};
    for (const mlir::Value operand : op_->getOperands())
      known.push_back(splitOf(operand).axes[axis]);
    if (llvm::any_of(known, [&](const AxisSplit &each) { return resizesTime(op_, axis, each); }))
      return AxisSplit::ofFrames(extent);
    return llvm::any_of(known, std::mem_fn(&AxisSplit::hasFrames)) ? std::optional(wanted)
                                                                   : std::nullopt;
  }

  Frames splitResizing() {
    FrameSplit split = inheritedSplit();
    std::vector<Frames> operands;
    for (mlir::OpOperand &operand : op_->getOpOperands()) {
      FrameSplit own = splitOf(operand.get());
      for (const auto [axis, along] : llvm::enumerate(own.axes))
        if (carriedAxis(operand, axis))
          along = split.axes[axis];
      operands.push_back(framesOf(operand.get(), own));
    }
    auto pad = llvm::dyn_cast<PadOp>(op_);
    Shape before = pad ? pad.getBefore().vec() : Shape();
    for (const auto [axis, along] : llvm::enumerate(split.axes)) {
      const auto resized =
          carriedAxis(op_->getOpOperand(0), axis) ? std::nullopt : splitOfResized(axis);
      if (!resized)
        continue;
      along = *resized;
      operands = {frameBuilder().assemble(operands, axis, sourcesOf(op_, axis), along)};
      if (operands.front().split == split)
        return operands.front();
      before[axis] = 0;
    }
    if (llvm::isa<ConcatOp>(op_))
      return copyToAll(operands, split);
    return mapEach({split, operands.front().values}, [&](mlir::Value frame) -> mlir::Value {
      return pad ? PadOp::create(builder_, pad.getLoc(), type(split.frameShape()), frame, before)
                 : copyOp(frame, split.frameShape());
    });
  }

  Frames splitConv(ConvOp conv) {
    const Shape shape = shapeOf(conv);
    const FrameSplit given = splitOf(conv.getInput());
    // A source that has made frames itself has shared their constants too.
    if (given.frames() == 1 && !demandOn(0))
      return splitLayer();
    FrameSplit split = FrameSplit::none(shapeOf(conv.getInput()));
    split.axes.front() = given.axes.front();
    if (const auto wanted = demandOn(0); wanted && wanted->frames() > given.axes.front().frames())
      split.axes.front() = *wanted;
    if (given.axes.back().hasFrames() && canSumOverFrames(conv, given.axes.back()))
      split.axes.back() = given.axes.back();
    const auto outputs = geometryOf(conv).groups == 1 ? demandOn(3) : std::nullopt;
    return convolveFrames(builder_, conv, framesOf(conv.getInput(), split),
                          outputs.value_or(AxisSplit::withinFrame(shape.back())));
  }

  /// Whether an operand has frames along an axis that the op sums over or looks across.
  bool mixesFrames() const {
    for (mlir::OpOperand &operand : op_->getOpOperands())
      for (const auto [axis, along] : llvm::enumerate(splitOf(operand.get()).axes))
        if (along.hasFrames() && !carriedAxis(operand, axis))
          return true;
    return false;
  }

  /// Any op that computes takes the frames that a later convolution wants, if there is one.
  Frames splitLayer() {
    FrameSplit split = inheritedSplit();
    const bool isRefused = llvm::isa<UnsupportedOp>(op_);
    if (!isRefused && mixesFrames())
      return refuse("it works across frames, which only a convolution may do", split);
    for (mlir::OpOperand &operand : op_->getOpOperands())
      for (int64_t axis = 0; axis < std::ssize(shapeOf(operand.get())); ++axis)
        if (const std::optional<int64_t> carried = carriedAxis(operand, axis))
          split.axes[*carried] = demandOn(*carried).value_or(split.axes[*carried]);

    std::vector<Frames> operands;
    for (mlir::OpOperand &operand : op_->getOpOperands())
      if (!isRefused || operands.empty())
        operands.push_back(framesOf(operand.get(), splitOfOperand(operand, split)));
    return copyToAll(operands, split);
  }

  /// An operand with fewer frames than the result is broadcast.
  Frames copyToAll(std::vector<Frames> operands, const FrameSplit &split) {
    for (Frames &operand : operands) {
      operand = frameBuilder().withZeros(operand);
      if (operand.split.frames() != split.frames())
        operand.values = operand.split.frames() == 1
                             ? compiler::Array<mlir::Value>::filled(split.counts(), operand[0])
                             : operand.values.broadcast(split.counts());
    }
    return Frames::generate(split, [&](int64_t frame) {
      return copyOp(
          llvm::map_to_vector(operands, [&](const Frames &operand) { return operand[frame]; }),
          split.frameShape());
    });
  }

  Frames refuse(llvm::StringRef reason, const FrameSplit &split) {
    return Frames::generate(split, [&](int64_t) {
      return UnsupportedOp::create(builder_, op_->getLoc(), type(split.frameShape()),
                                   mlir::ValueRange(), builder_.getStringAttr(reason),
                                   mlir::StringAttr())
          .getResult();
    });
  }

  const FrameDemands &demands_;
  mlir::OpBuilder &builder_;
  llvm::DenseMap<mlir::Value, Frames> frames_;
  int64_t frameOps_ = 0;
  mlir::Operation *op_ = nullptr;
};

struct SplitFramesPass : impl::SplitFramesPassBase<SplitFramesPass> {
  void runOnOperation() override {
    mlir::func::FuncOp function = getOperation();
    if (function.isExternal())
      return;
    const FrameDemands demands = findFrameDemands(function.front());
    if (demands.empty())
      return markAllAnalysesPreserved();
    mlir::Location current = function.getLoc();
    try {
      splitFunction(function, demands, current);
    } catch (const Error &obstacle) {
      mlir::emitError(current, obstacle.what());
      function.walk(emitRefusal);
      return signalPassFailure();
    }
    // Frames that the model drops are not computed.
    for (mlir::Operation &op : llvm::make_early_inc_range(llvm::reverse(function.front())))
      if (mlir::isOpTriviallyDead(&op))
        op.erase();
  }

  /// `current` follows the node or port that is being split.
  static void splitFunction(mlir::func::FuncOp function, const FrameDemands &demands,
                            mlir::Location &current) {
    const mlir::Builder attributes(function);
    llvm::SmallVector<mlir::DictionaryAttr> inputAttributes, outputAttributes;
    llvm::SmallVector<mlir::Type> types;
    llvm::SmallVector<mlir::Location> locations;
    std::vector<FrameSplit> splits;
    for (const mlir::BlockArgument input : function.getArguments()) {
      current = input.getLoc();
      const FrameSplit &split =
          splits.emplace_back(demands.lookup_or(input, FrameSplit::none(shapeOf(input))));
      addPortAttributes(inputAttributes, attributes, function.getArgAttrDict(input.getArgNumber()),
                        shapeOf(input), split);
      types.append(split.frames(), tensorType(function.getContext(), split.frameShape()));
      locations.append(split.frames(), input.getLoc());
    }
    const auto build = [&](mlir::Block &old, mlir::ValueRange inputs, mlir::OpBuilder &builder) {
      FrameSplitter splitter(demands, builder);
      for (const auto [input, split] : llvm::zip_equal(old.getArguments(), splits)) {
        splitter.record(input,
                        Frames::generate(split, [&](int64_t frame) { return inputs[frame]; }));
        inputs = inputs.drop_front(split.frames());
      }
      for (mlir::Operation &op : old.without_terminator()) {
        current = op.getLoc();
        splitter.split(&op);
      }
      current = old.getTerminator()->getLoc();
      Results results;
      for (mlir::OpOperand &output : old.getTerminator()->getOpOperands()) {
        const Frames frames = splitter.output(output);
        addPortAttributes(outputAttributes, attributes,
                          function.getResultAttrDict(output.getOperandNumber()),
                          shapeOf(output.get()), frames.split);
        llvm::append_range(results, frames.values.toVector());
      }
      return results;
    };
    rebuildBody(function, types, locations, build);
    function.setAllArgAttrs(inputAttributes);
    function.setAllResultAttrs(outputAttributes);
  }
};

} // namespace
} // namespace npuvae::nn
