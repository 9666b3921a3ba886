#include "compiler/dialect/nn/ports.h"
#include "compiler/dialect/nn/transforms/axis_place.h"
#include "compiler/dialect/nn/transforms/input_storage.h"
#include "compiler/dialect/nn/transforms/passes.h"
#include "compiler/dialect/nn/transforms/patterns.h"
#include "compiler/dialect/nn/transforms/pixel_shuffle.h"
#include "compiler/dialect/nn/transforms/placement.h"
#include "compiler/dialect/nn/transforms/pooling.h"
#include "compiler/dialect/nn/transforms/rebuild.h"
#include "compiler/dialect/nn/transforms/selection.h"

#include <llvm/ADT/TypeSwitch.h>

namespace npuvae::nn {

#define GEN_PASS_DEF_CHANNELSLASTPASS
#include "compiler/dialect/nn/transforms/passes.pass-decls.inc"

namespace {

using compiler::kToChannelsLast;

constexpr llvm::StringLiteral kNeedsInput = "it must depend on the model's input";

/// Between a signal [batch, channels, length] and the tokens that store it.
constexpr std::array<int64_t, 3> kSwapSignalAxes = {0, 2, 1};

/// Adds to a port's attributes how it views its storage.
mlir::DictionaryAttr withView(mlir::DictionaryAttr given, const Placement &port,
                              bool isChannelsFirst) {
  mlir::Builder builder(port.storage.getContext());
  mlir::NamedAttrList attributes(given);
  if (isChannelsFirst) {
    attributes.set(kChannelsFirstPort, builder.getUnitAttr());
  } else if (port.shape != shapeOf(port.storage) || !port.view.isIdentity()) {
    Shape extents, strides;
    for (const auto [extent, stride] : port.view.digits()) {
      extents.push_back(extent);
      strides.push_back(stride);
    }
    attributes.set(kPortShape, builder.getDenseI64ArrayAttr(port.shape));
    attributes.set(kPortExtents, builder.getDenseI64ArrayAttr(extents));
    attributes.set(kPortStrides, builder.getDenseI64ArrayAttr(strides));
  }
  return attributes.getDictionary(builder.getContext());
}

/// Why an op has no place in any model, or nothing.
llvm::StringRef findStandingRefusal(mlir::Operation *op) {
  return llvm::TypeSwitch<mlir::Operation *, llvm::StringRef>(op)
      .Case([](PowOp power) {
        return power.getExponent().isExactlyValue(-1)
                   ? ""
                   : "roots and powers of activations are supported only within a norm";
      })
      .Case([](ConcatOp concat) {
        return llvm::none_of(concat.getParts(), isConstant)
                   ? ""
                   : "constants other than zeros can pad only the values of a linear attention";
      })
      .Case([](RoundOp) { return "an activation can be rounded only for a final Cast to uint8"; })
      .Case([](ToUint8Op) { return "only an output of the model can be cast to uint8"; })
      .Case<ArgMinOp, LookUpOp>([](auto) {
        return "indices are supported only where they find the nearest code for each pixel of an "
               "input";
      })
      .Default(llvm::StringRef());
}

/// For each tensor whose elements reach a layer of images, the channels which that layer takes.
llvm::DenseMap<mlir::Value, int64_t> findWantedChannels(mlir::Block &body) {
  llvm::DenseMap<mlir::Value, int64_t> wanted;
  for (mlir::Operation &op : llvm::reverse(body)) {
    if (op.hasTrait<compiler::NeedsImage>())
      wanted[op.getOperand(0)] = shapeOf(op.getOperand(0)).back();
    const bool passesOn =
        op.hasTrait<compiler::KeepsOrder>() || llvm::isa<TransposeOp, GatherOp, PadOp>(op);
    if (const int64_t channels =
            passesOn && op.getNumResults() == 1 ? wanted.lookup(op.getResult(0)) : 0)
      for (const mlir::Value operand : op.getOperands())
        wanted[operand] = channels;
  }
  return wanted;
}

/// Writes the channels-last counterpart of each op, in order.
class Placer {
public:
  Placer(mlir::func::FuncOp function, mlir::Block &old, mlir::OpBuilder &builder)
      : function_(function), builder_(builder), wantedChannels_(findWantedChannels(old)) {}

  void placeInput(mlir::BlockArgument input, mlir::Value storage, const InputStorage &how) {
    const Placement placement{storage, shapeOf(input), how.view};
    const unsigned index = input.getArgNumber();
    function_.setArgAttrs(
        index, withView(function_.getArgAttrDict(index), placement, how.isChannelsFirst));
    record(input, placement);
  }

  void place(mlir::Operation *op) {
    // Constants are copied by their users.
    if (op->getNumOperands() == 0 && !llvm::isa<UnsupportedOp>(op))
      return;
    op_ = op;
    inputs_.clear();
    bool followsRefusal = false;
    for (const mlir::Value operand : op->getOperands()) {
      if (placements_.contains(operand))
        inputs_.push_back(placements_.at(operand));
      else
        followsRefusal |= !isConstant(operand);
    }
    if (followsRefusal)
      inputs_.clear();

    Result result;
    if (auto unsupported = llvm::dyn_cast<UnsupportedOp>(op))
      result = refuse(unsupported.getReason(), unsupported.getNodeTypeAttr());
    else if (const llvm::StringRef reason = findStandingRefusal(op); !reason.empty())
      result = refuse(reason);
    else if (!followsRefusal)
      result = inputs_.empty() ? refuse(kNeedsInput) : dispatch();
    // An image's place is known whatever came before it, so the ops after it can be judged again.
    if (!result && op->hasTrait<compiler::NeedsImage>())
      result = Placement::inOrder(
          UnsupportedOp::create(builder_, op->getLoc(), type(resultShape()), mlir::ValueRange(),
                                builder_.getStringAttr(""), mlir::StringAttr())
              .getResult(),
          resultShape());
    if (op->getNumResults() == 1)
      record(op->getResult(0), result);
  }

  /// Gives none if a refusal has left one of them unknown.
  Results placeOutputs(mlir::Operation *exit) {
    op_ = exit;
    inputs_.clear();
    Results outputs;
    for (const auto [index, output] : llvm::enumerate(exit->getOperands())) {
      if (placements_.contains(output)) {
        outputs.push_back(placeOutput(index, placements_.at(output)));
      } else if (isConstant(output)) {
        const auto name = function_.getResultAttrOfType<mlir::StringAttr>(index, kPortName);
        UnsupportedOp::create(builder_, name ? mlir::NameLoc::get(name) : exit->getLoc(),
                              mlir::Type(), mlir::ValueRange(), builder_.getStringAttr(kNeedsInput),
                              mlir::StringAttr());
      }
    }
    return outputs.size() == exit->getNumOperands() ? outputs : Results();
  }

private:
  /// Empty if the op's result has no known place.
  using Result = std::optional<Placement>;

  void record(mlir::Value value, const Result &placement) {
    if (placement)
      placements_.try_emplace(value, *placement);
  }

  Result dispatch() {
    return llvm::TypeSwitch<mlir::Operation *, Result>(op_)
        .Case([&](ReshapeOp) { return placeReshape(); })
        .Case([&](TransposeOp op) { return placeTranspose(op); })
        .Case([&](SliceOp op) {
          const int64_t count = resultShape()[op.getAxis()];
          return placeGather(op.getAxis(), {{{op.getStartAttr().getInt(), count}}});
        })
        .Case([&](GatherOp op) { return placeGather(op.getAxis(), op.picked()); })
        .Case([&](ConcatOp op) { return placeConcat(op); })
        .Case([&](PadOp op) { return placePad(op); })
        .Case([&](NearestCodeOp op) { return placeNearestCode(op); })
        .Case<AddOp, MulOp>([&](auto) { return placeArithmetic(); })
        .Case<PointwiseOp, ExpOp>([&](auto) { return placeElementwise(); })
        .Case([&](PowOp) { return placeReciprocal(); })
        .Case([&](MeanOp) { return placeMean(); })
        .Case([&](LinearAttentionOp op) { return placeLinearAttention(op); })
        .Case([&](SoftmaxOp) {
          return inputs_[0].lastAxisIsChannels() ? placeElementwise()
                                                 : refuse("softmax must run along the channels");
        })
        .Case([&](NormalizeOp op) { return placeNormalize(op); })
        .Case<ConvOp, UpsampleOp, DepthToSpaceOp>([&](auto) { return placeImageOp(); })
        .Case([&](MatMulOp op) { return placeMatMul(op); })
        .Default([&](mlir::Operation *) { return refuse("the op is not a primitive"); });
  }

  Shape resultShape() const { return shapeOf(op_->getResult(0)); }

  mlir::Location location() {
    llvm::SmallVector<mlir::Location> parts = {op_->getLoc()};
    for (const Placement &input : inputs_)
      llvm::append_range(parts, input.passedNodes);
    return builder_.getFusedLoc(parts);
  }

  mlir::Type type(const Shape &shape) { return tensorType(builder_.getContext(), shape); }

  mlir::Value constant(const Floats &values) {
    return createConstant(builder_, op_->getLoc(), values);
  }

  mlir::Value filled(int64_t count, float value) {
    return constant(Floats::filled({count}, value));
  }

  mlir::Value regrouped(mlir::Value storage, const Shape &shape) {
    return createReshape(builder_, op_->getLoc(), storage, shape);
  }

  mlir::Value tokens(const Placement &placement) {
    return regrouped(placement.storage, placement.tokensShape());
  }

  /// The op as it is, on other operands.
  mlir::Value copyOp(mlir::ValueRange operands, mlir::Type resultType) {
    return copyLayer(op_, location(), resultType, operands, builder_)->getResult(0);
  }

  /// For a result whose elements lie where those of the first input do.
  Placement likeInput(mlir::Value storage) const {
    return {storage, resultShape(), inputs_[0].view};
  }

  Result refuse(llvm::StringRef reason, mlir::StringAttr nodeType = {}) {
    const bool keepsShape =
        op_->getNumResults() == 1 && !inputs_.empty() && inputs_[0].shape == resultShape();
    const auto storages =
        llvm::map_to_vector(inputs_, [](const Placement &input) { return input.storage; });
    auto standIn =
        UnsupportedOp::create(builder_, op_->getLoc(), keepsShape ? storages[0].getType() : nullptr,
                              storages, builder_.getStringAttr(reason), nodeType);
    return keepsShape ? Result(likeInput(standIn.getResult())) : std::nullopt;
  }

  Placement passThrough(Placement placement) const {
    placement.shape = resultShape();
    placement.passedNodes.push_back(op_->getLoc());
    abridge(placement.passedNodes);
    return placement;
  }

  Result placeTranspose(TransposeOp op) {
    const Result moved = inputs_[0].transposed(op.getPermutation());
    return moved ? passThrough(*moved) : refuse("it shuffles pixels and channels together");
  }

  /// A pixel shuffle ends in a reshape. It stays a view unless a layer needs the larger image.
  Result placeReshape() {
    Placement result = passThrough(inputs_[0]);
    const int64_t wanted = wantedChannels_.lookup(op_->getResult(0));
    if (result.shape.size() != 4)
      return result;
    for (const bool isChannelsFirst : {true, false}) {
      const Result image = isChannelsFirst ? result.transposed(kToChannelsLast) : result;
      const auto shuffle =
          image && image->shape.back() == wanted
              ? PixelShuffle::find(image->shape, image->view, shapeOf(result.storage))
              : std::nullopt;
      if (!image || !shuffle)
        continue;
      const mlir::Value packed = regrouped(result.storage, shuffle->packedShape(image->shape));
      const Placement shuffled = Placement::inOrder(
          DepthToSpaceOp::create(builder_, location(), type(image->shape), packed,
                                 shuffle->block.blockHeight, shuffle->block.blockWidth,
                                 shuffle->isChannelMajor),
          image->shape);
      return isChannelsFirst ? shuffled.transposed(compiler::kToChannelsFirst) : shuffled;
    }
    return result;
  }

  static std::optional<AxisPlace> findAxis(const Placement &input, int64_t axis) {
    return AxisPlace::find(shapeOf(input.storage), input.shape, input.view, axis);
  }

  Result placeGather(int64_t axis, const ops::IndexRuns &picked) {
    const Placement &input = inputs_[0];
    if (picked == ops::IndexRuns::all(input.shape[axis]))
      return passThrough(input);
    const std::optional<AxisPlace> place = findAxis(input, axis);
    if (!place)
      return refuse("it must pick whole rows, columns or channels");
    const Shape &stored = place->stored();
    if (place->isChannels() && !canSelect(stored.back(), place->storedWith(picked.size()).back()))
      return refuse("it moves too many channels");
    const mlir::Value storage = regrouped(input.storage, stored);
    const auto along = [&](int64_t storedAxis) {
      return storedAxis == place->storedAxis() ? place->inStorage(picked)
                                               : ops::IndexRuns::all(stored[storedAxis]);
    };
    mlir::Value result;
    if (place->isChannels())
      result = createGather(builder_, location(), storage, place->storedAxis(),
                            along(place->storedAxis()));
    else
      result = createGatherPixels(builder_, location(), storage, along(1), along(2));
    return Placement{result, resultShape(), place->viewWith(picked.size())};
  }

  Result placeConcat(ConcatOp op) {
    constexpr llvm::StringLiteral kRule =
        "it must join the channels of activations with the same pixels, or parts of one activation";
    if (!llvm::all_of(inputs_, [&](const Placement &input) {
          return findAxis(input, op.getAxis()).has_value();
        }))
      storeInputsAsSeen();
    const int64_t extent = resultShape()[op.getAxis()];
    std::optional<View> view;
    Shape stored;
    int64_t channels = 0;
    for (const Placement &input : inputs_) {
      const std::optional<AxisPlace> place = findAxis(input, op.getAxis());
      if (!place || !place->isChannels() || !place->isOutermost() ||
          place->viewWith(extent) != view.value_or(place->viewWith(extent)))
        return refuse(kRule);
      const Shape joined = place->storedWith(extent);
      if (view && (joined.size() == stored.size()
                       ? joined != stored
                       : joined.front() != stored.front() || joined.back() != stored.back()))
        return refuse(kRule);
      view = place->viewWith(extent);
      stored = joined.size() > stored.size() ? joined : stored;
      channels += input.channels();
    }
    llvm::SmallVector<mlir::Value> parts;
    for (const Placement &input : inputs_) {
      stored.back() = input.channels();
      parts.push_back(regrouped(input.storage, stored));
    }
    stored.back() = channels;
    return Placement{ConcatOp::create(builder_, location(), type(stored), parts, stored.size() - 1),
                     resultShape(), view.value_or(View())};
  }

  /// Zeros that no convolution has taken into its padding get a convolution of their own.
  Result placePad(PadOp op) {
    Placement padded = inputs_[0];
    for (const auto [axis, extent] : llvm::enumerate(resultShape())) {
      if (padded.shape[axis] == extent)
        continue;
      const std::optional<AxisPlace> place = findAxis(padded, axis);
      const int64_t channels = padded.channels();
      if (!place || place->isChannels() || !canSelect(channels, channels))
        return refuse("only rows and columns of pixels can be padded");
      std::array<int64_t, 4> pads = {};
      pads[place->storedAxis() - 1] = op.getBefore()[axis];
      pads[place->storedAxis() + 1] = extent - padded.shape[axis] - op.getBefore()[axis];
      const mlir::Value image = regrouped(padded.storage, place->stored());
      padded.shape[axis] = extent;
      padded = {createSelection(builder_, location(), image,
                                ops::IndexRuns::all(channels).indices(), pads)
                    ->getResult(0),
                padded.shape, place->viewWith(extent)};
    }
    return padded;
  }

  Result placeNearestCode(NearestCodeOp op) {
    mlir::Value source = op.getInput();
    while (source.hasOneUse() &&
           llvm::isa_and_present<ReshapeOp, TransposeOp>(source.getDefiningOp()))
      source = source.getDefiningOp()->getOperand(0);
    const auto input = llvm::dyn_cast<mlir::BlockArgument>(source);
    if (!input || !input.hasOneUse() || !inputs_[0].lastAxisIsChannels())
      return refuse("a codebook must replace the pixels of an input that nothing else reads");
    function_.setArgAttr(input.getArgNumber(), kCodebookPort, op->getAttrDictionary());
    return passThrough(inputs_[0]);
  }

  Result placeElementwise() {
    return likeInput(copyOp(inputs_[0].storage, inputs_[0].storage.getType()));
  }

  Result placeReciprocal() {
    const mlir::Value input = inputs_[0].storage;
    return likeInput(PointwiseOp::create(builder_, location(), input.getType(), input,
                                         ops::Pointwise{ops::PointwiseKind::Reciprocal}));
  }

  Result placeMean() {
    const Result moved = inputs_[0].transposed(averagedAxesLast(inputs_[0].shape, resultShape()));
    const Result mean =
        moved ? averageLastAxes(builder_, location(), *moved, resultShape()) : std::nullopt;
    return mean ? mean
                : refuse("a mean or a sum must be part of a norm, or span only channels and a "
                         "block of up to 16x16 pixels");
  }

  /// A pixel unshuffle stays a view until an op needs its channels.
  void storeInputsAsSeen() {
    const mlir::Location nodes = location();
    for (Placement &input : inputs_)
      input = storeAsSeen(builder_, nodes, input);
  }

  Result placeArithmetic() {
    for (Placement &input : inputs_) {
      if (elementCount(input.shape) != elementCount(resultShape()))
        return refuse("an activation cannot be broadcast, except as the statistics of a norm");
      input.shape = resultShape();
    }
    return inputs_.size() == 1 ? placeAffine() : placeBinary();
  }

  Result placeAffine() {
    const Placement &input = inputs_[0];
    const Floats given = constantValue(*llvm::find_if(op_->getOperands(), isConstant));
    std::optional<Floats> values = perChannel(given, input.shape, input.view, input.channels());
    if (!values) {
      storeInputsAsSeen();
      values = perChannel(given, input.shape, input.view, input.channels());
    }
    if (!values)
      return refuse("the constant must be one number, or one number for each channel");
    const bool isSum = llvm::isa<AddOp>(op_);
    const mlir::Value scale = isSum ? filled(input.channels(), 1) : constant(*values);
    const mlir::Value shift = isSum ? constant(*values) : filled(input.channels(), 0);
    return likeInput(AffineOp::create(builder_, location(), input.storage.getType(), input.storage,
                                      scale, shift));
  }

  /// The inputs' storage in one shape, or none unless they have their elements in the same order.
  Results inOneShape() {
    Shape stored = inputs_[0].tokensShape();
    for (const Placement &input : inputs_) {
      const Shape own = shapeOf(input.storage);
      if (input.view != inputs_[0].view || input.tokensShape() != inputs_[0].tokensShape() ||
          (own.size() == stored.size() && own != stored))
        return {};
      stored = own.size() == 4 ? own : stored;
    }
    Results storages;
    for (const Placement &input : inputs_)
      storages.push_back(regrouped(input.storage, stored));
    return storages;
  }

  Result placeBinary() {
    Results operands = inOneShape();
    if (operands.empty()) {
      storeInputsAsSeen();
      operands = inOneShape();
    }
    if (operands.empty())
      return refuse("the two activations must have their pixels and channels in the same order");
    return likeInput(copyOp(operands, operands[0].getType()));
  }

  /// The op's first axis may count heads as well as images.
  Result placeLinearAttention(LinearAttentionOp op) {
    Placement byHead = inputs_[0];
    const int64_t heads = byHead.shape.front() / byHead.batch(), depth = byHead.shape.back();
    byHead.shape = {byHead.batch(), heads, byHead.pixels(), depth};
    const Result joined =
        heads * depth == byHead.channels() && op.getType().getDimSize(0) % byHead.batch() == 0
            ? byHead.transposed({0, 2, 1, 3})
            : std::nullopt;
    const Results operands = joined && joined->view.isIdentity() ? inOneShape() : Results();
    if (operands.empty())
      return refuse("each head of a linear attention must have a run of channels of all pixels");
    return likeInput(LinearAttentionOp::create(builder_, location(), operands[0].getType(),
                                               operands[0], operands[1], operands[2],
                                               heads * op.params().heads, op.getEpsilon()));
  }

  Result placeNormalize(NormalizeOp op) {
    const Placement &input = inputs_[0];
    const std::optional<int64_t> groups = op.getRms() ? std::nullopt : input.lastAxisAsGroups();
    if (!groups && input.lastAxisIsChannels())
      return likeInput(PixelNormOp::create(builder_, location(), input.storage.getType(),
                                           input.storage, op.getEpsilon(), !op.getRms()));
    if (!groups)
      return refuse(op.getRms() ? "an RMS norm must span the channels of one pixel"
                                : "a normalisation must span all the pixels of a run of channels, "
                                  "or the channels of one pixel");
    const mlir::Value scale = filled(input.channels(), 1), shift = filled(input.channels(), 0);
    return likeInput(GroupNormOp::create(builder_, location(), input.storage.getType(),
                                         input.storage, scale, shift, *groups, op.getEpsilon()));
  }

  Result placeImageOp() {
    const mlir::OperandRange constants = op_->getOperands().drop_front();
    if (!llvm::all_of(constants, isConstant))
      return refuse("the weights must be constants");
    if (!inputs_[0].isImage())
      storeInputsAsSeen();
    if (!inputs_[0].isImage())
      return refuse("its input has been rearranged, as by a pixel shuffle or a swap of axes");
    llvm::SmallVector<mlir::Value> operands = {regrouped(inputs_[0].storage, inputs_[0].shape)};
    for (const mlir::Value weights : constants)
      operands.push_back(builder_.clone(*weights.getDefiningOp())->getResult(0));
    return Placement::inOrder(copyOp(operands, op_->getResult(0).getType()), resultShape());
  }

  Result placeMatMul(MatMulOp op) {
    if (op.getTransposeRhs())
      return refuse("the op is not a primitive");
    if (inputs_.size() == 2)
      return placeActivationProduct();
    const Placement &input = inputs_[0];
    const Shape weights = shapeOf(op.getRhs());
    const int64_t depth = weights.rbegin()[1], columns = weights.back();
    if (!isConstant(op.getRhs()) || !input.isChannelsLast() ||
        elementCount(weights) != depth * columns)
      return refuse("a product with a constant must be channels times one matrix");
    const Floats rows = constantValue(op.getRhs()).reshaped({depth, columns}).transposed({1, 0});
    // Turning an image into tokens and back would cost the array two copies.
    if (input.shape == shapeOf(input.storage) && input.isImage()) {
      const mlir::Value taps = constant(rows.reshaped({columns, depth, 1, 1}));
      return Placement::inOrder(createConv(builder_, location(), input.storage, taps,
                                           filled(columns, 0),
                                           ops::ConvGeometry::of({}, {columns, 1, 1, depth})),
                                resultShape());
    }
    const mlir::Value operand = tokens(input), matrix = constant(rows);
    return Placement::inOrder(LinearOp::create(builder_, location(),
                                               type({input.batch(), input.pixels(), columns}),
                                               operand, matrix, filled(columns, 0)),
                              resultShape());
  }

  static Result swapLastAxes(const Result &placement) {
    if (!placement)
      return std::nullopt;
    const int64_t rank = std::ssize(placement->shape);
    return placement->transposed(compiler::swapping(rank, rank - 2, rank - 1));
  }

  /// Tokens times tokens, or times transposed tokens. Nothing if the operands are not that.
  Result productOfTokens(const Result &left, const Result &right, const Shape &shape) {
    if (!left || !right || !left->isTokens() || left->batch() != right->batch())
      return std::nullopt;
    const Shape stored = {left->batch(), left->pixels(), right->shape.back()};
    const Result swapped = swapLastAxes(right);
    const bool isTransposed = swapped && swapped->isTokens();
    if ((!isTransposed && !right->isTokens()) || elementCount(stored) != elementCount(shape))
      return std::nullopt;
    const mlir::Value lhs = tokens(*left), rhs = tokens(*right);
    return Placement::inOrder(
        MatMulOp::create(builder_, location(), type(stored), lhs, rhs, isTransposed), shape);
  }

  Result placeActivationProduct() {
    Shape shape = resultShape();
    if (Result direct = productOfTokens(inputs_[0], inputs_[1], shape))
      return direct;
    // A B is the transpose of B' A', which is how models with channels first apply their values.
    std::swap(shape.rbegin()[0], shape.rbegin()[1]);
    if (Result mirrored = swapLastAxes(
            productOfTokens(swapLastAxes(inputs_[1]), swapLastAxes(inputs_[0]), shape)))
      return mirrored;
    return refuse("a product of two activations must be that of an attention with one head");
  }

  mlir::Value placeOutput(unsigned index, Placement output) {
    // No later layer will list the reshapes and transposes before the output.
    if (mlir::Operation *last = output.storage.getDefiningOp())
      for (const mlir::Location node : output.passedNodes)
        last->setLoc(builder_.getFusedLoc({last->getLoc(), node}));
    const size_t rank = output.shape.size();
    const auto isStorable = [&](const Placement &own) {
      return rank == 4 ? own.isImage() : rank == 3 && own.isTokens();
    };
    const Result moved = rank == 4   ? output.transposed(kToChannelsLast)
                         : rank == 3 ? output.transposed(kSwapSignalAxes)
                                     : std::nullopt;
    const bool isChannelsFirst = moved && isStorable(*moved);
    if (isChannelsFirst || isStorable(output))
      output.storage = regrouped(output.storage, isChannelsFirst ? moved->shape : output.shape);
    function_.setResultAttrs(index,
                             withView(function_.getResultAttrDict(index), output, isChannelsFirst));
    return output.storage;
  }

  mlir::func::FuncOp function_;
  mlir::OpBuilder &builder_;
  llvm::DenseMap<mlir::Value, Placement> placements_;
  llvm::DenseMap<mlir::Value, int64_t> wantedChannels_;

  /// The op being placed, and those of its operands that are activations.
  mlir::Operation *op_ = nullptr;
  llvm::SmallVector<Placement, 2> inputs_;
};

struct ChannelsLastPass : impl::ChannelsLastPassBase<ChannelsLastPass> {
  void runOnOperation() override {
    mlir::func::FuncOp function = getOperation();
    if (function.isExternal()) {
      function.emitOpError("must have a body");
      return signalPassFailure();
    }
    const std::vector<InputStorage> storages = chooseInputStorage(function);
    const auto types =
        llvm::map_to_vector(storages, [&](const InputStorage &storage) -> mlir::Type {
          return tensorType(&getContext(), storage.shape);
        });
    rebuildBody(function, types,
                [&](mlir::Block &old, mlir::ValueRange inputs, mlir::OpBuilder &builder) {
                  Placer placer(function, old, builder);
                  for (const auto [input, storage, how] :
                       llvm::zip_equal(old.getArguments(), inputs, storages))
                    placer.placeInput(input, storage, how);
                  for (mlir::Operation &op : old.without_terminator())
                    placer.place(&op);
                  return placer.placeOutputs(old.getTerminator());
                });
  }
};

} // namespace
} // namespace npuvae::nn
