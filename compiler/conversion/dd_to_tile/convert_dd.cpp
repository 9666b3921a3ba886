#include "compiler/conversion/dd_to_tile/exponential.h"
#include "compiler/conversion/dd_to_tile/linear_attention.h"
#include "compiler/conversion/dd_to_tile/passes.h"
#include "compiler/conversion/dd_to_tile/tiny_epsilon.h"
#include "compiler/conversion/dd_to_tile/unfolding.h"
#include "compiler/dialect/dd/dd.h"
#include "compiler/dialect/dd/derived_constants.h"
#include "compiler/dialect/tile/tile.h"

#include <llvm/ADT/TypeSwitch.h>
#include <mlir/IR/IRMapping.h>

namespace npuvae::tile {

#define GEN_PASS_DEF_CONVERTDDTOTILE
#include "compiler/conversion/dd_to_tile/passes.pass-decls.inc"

namespace {

using mlir::Value;

/// Such a convolution slices the BF16 values of its input, and encodes those itself.
bool unfolds(mlir::Operation *op) {
  auto conv = llvm::dyn_cast<dd::ConvOp>(op);
  return conv && Unfolding(dd::geometryOf(conv)).slicesInput();
}

/// Split blocks get their parts in the order that their place in a product needs.
GridType gridFor(Value tensor, bool isRightOperand = false) {
  const auto [dtype, shape, isSplit] = dd::toTensorType(tensor.getType());
  const bool isImage = shape.size() == 4;
  const Format format = dtype == ops::DType::Bf16    ? Format::Bf16
                        : dtype == ops::DType::Bfp16 ? Format::Bfp16
                                                     : Format::Bfp16Transposed;
  const Parts blockParts = isRightOperand ? Parts::HighHighLow : Parts::HighLowHigh;
  const Parts parts = !isSplit                 ? Parts::Whole
                      : format == Format::Bf16 ? Parts::HighLow
                                               : blockParts;
  int64_t border = 0;
  for (mlir::Operation *user : tensor.getUsers())
    if (auto conv = llvm::dyn_cast<dd::ConvOp>(user); conv && !unfolds(conv))
      border = std::max(border, WeightShape::of(conv.getWeights()).tapRows / 2);
  return GridType::get(tensor.getContext(), isImage ? shape[1] * shape[2] : shape[1],
                       isImage ? shape[2] : core::kPiecePixels, shape.back(), format, border,
                       parts);
}

/// The channels that an op computes; its result may list more.
int64_t computedChannels(mlir::Operation *op) {
  if (compiler::isWeightedSum(op))
    return WeightShape::of(op->getOperand(1)).outputs;
  if (auto product = llvm::dyn_cast<dd::ActMatmulOp>(op)) {
    const GridType other = gridFor(product.getRhs());
    return other.getFormat() == Format::Bfp16 ? other.getPixels() : other.getChannels();
  }
  const int64_t channels = gridFor(op->getOperand(0)).getChannels();
  if (auto shuffle = llvm::dyn_cast<dd::DepthToSpaceOp>(op))
    return channels / static_cast<int64_t>(shuffle.getBlockHeight() * shuffle.getBlockWidth());
  return channels;
}

class Converter {
public:
  explicit Converter(mlir::func::FuncOp function)
      : function_(function), builder_(function.getLoc(), function.getContext()) {}

  llvm::LogicalResult run() {
    for (dd::ExpOp op : llvm::make_early_inc_range(function_.getOps<dd::ExpOp>()))
      expandExponential(op);
    liftTinyEpsilons(function_);
    mlir::Block &body = function_.front();
    mlir::Operation *exit = body.getTerminator();
    const auto outputs = llvm::to_vector(exit->getOperands());
    if (outputs.empty() || llvm::any_of(outputs, [&](Value output) {
          return !output.getDefiningOp() || llvm::count(outputs, output) > 1;
        }))
      return function_.emitOpError("must have outputs, each from an op of its own");
    const unsigned inputs = body.getNumArguments();
    for (const Value input : llvm::to_vector(body.getArguments()))
      grids_.map(input, body.addArgument(gridFor(input), function_.getLoc()));

    llvm::SmallVector<mlir::Operation *> converted;
    for (mlir::Operation &op : body.without_terminator()) {
      if (llvm::isa<dd::ConstantOp>(op))
        continue;
      if (!llvm::isa<dd::DdDialect>(op.getDialect()))
        return op.emitOpError("is not an op of the op list");
      builder_.setInsertionPoint(&op);
      builder_.setLoc(op.getLoc());
      grids_.map(op.getResult(0), convert(&op));
      converted.push_back(&op);
    }
    for (mlir::OpOperand &output : exit->getOpOperands())
      output.set(grids_.lookup(output.get()));
    for (mlir::Operation *op : llvm::reverse(converted))
      op->erase();
    for (auto constant : llvm::make_early_inc_range(body.getOps<dd::ConstantOp>()))
      if (constant.use_empty())
        constant.erase();
    body.eraseArguments(0, inputs);
    function_.setType(builder_.getFunctionType(body.getArgumentTypes(), exit->getOperandTypes()));
    return llvm::success();
  }

private:
  Value tableFor(mlir::Operation *op, Value input) {
    const auto table = builder_.getType<TableType>();
    if (auto affine = llvm::dyn_cast<dd::AffineOp>(op))
      return TableOp::create(builder_, table, affine.getScale(), affine.getShift());
    auto norm = llvm::dyn_cast<dd::GroupNormOp>(op);
    if (!norm)
      return nullptr;
    const auto [pixels, width, channels] = gridTypeOf(input).extent();
    const Value moments = builder_.sweep(builder_.getType<MomentsType>(pixels, width, channels),
                                         channels, [&] { builder_.add<LoadOp>(input); });
    return NormTableOp::create(builder_, table, moments, norm.getGamma(), norm.getBeta(),
                               norm.getGroupsAttr(), norm.getEpsilonAttr());
  }

  Value unfold(dd::ConvOp conv) {
    const Unfolding unfolding(dd::geometryOf(conv));
    const schedule::Slicing slicing = unfolding.slicing();
    const Shape weights = unfolding.weightShape();
    const schedule::Extent result = gridFor(conv.getResult()).extent();
    const int64_t width = result.width + weights[2] - 1;
    const auto slices =
        builder_.getType<GridType>((result.rows() + weights[1] - 1) * width, width,
                                   unfolding.inputPlanes() * slicing.count() * core::kPlaneChannels,
                                   Format::Bfp16, 0, gridFor(conv.getInput()).getParts());
    const auto fields = [&](const schedule::SliceAxis &axis) {
      return builder_.getAttr<SliceAxisAttr>(axis.count, axis.stride, axis.step, axis.pad);
    };
    const Value image = unencoded_.lookup(conv.getInput());
    return builder_.sweep(slices, gridTypeOf(image).getChannels(), [&] {
      builder_.add<UnfoldOp>(image, fields(slicing.down), fields(slicing.across),
                             builder_.getI64IntegerAttr(slicing.copies));
    });
  }

  ConvolveOp convolve(mlir::Operation *product, Value input) {
    return builder_
        .add<ConvolveOp>(mlir::ValueRange(input), product->getOperands().slice(1, 1),
                         product->getOperands().slice(2, 1), nullptr, nullptr)
        .getDefiningOp<ConvolveOp>();
  }

  void arrangeWeights(ConvolveOp convolve, dd::ConvOp conv) {
    const ops::ConvGeometry geometry = dd::geometryOf(conv);
    if (geometry.isPlain(1) || geometry.isPlain(3))
      return;
    const Unfolding unfolding(geometry);
    auto constant = convolve.getWeights()[0].getDefiningOp<dd::ConstantOp>();
    const auto arrange = [&](const ops::Tensor &weights) {
      std::vector<Bfp16Block> blocks;
      for (int64_t part = 0; part < weights.type.parts(); ++part)
        llvm::append_range(blocks, unfolding.arrange(weights.blocks(part)));
      return blocks;
    };
    convolve.getWeightsMutable().assign(
        arranged_.derive(builder_, constant, constant.getType().clone(unfolding.weightShape()),
                         conv->getAttrDictionary(), arrange));
    convolve.setProducts(geometry.taps() * geometry.groupDepth);
    if (unfolding.bandPlanes() != 0)
      convolve.setBandPlanes(unfolding.bandPlanes());
  }

  void buildBody(mlir::Operation *op, Value input, Value other, Value table) {
    const auto load = [&] { return builder_.add<LoadOp>(input); };
    llvm::TypeSwitch<mlir::Operation *>(op)
        .Case([&](dd::ConvOp conv) { arrangeWeights(convolve(conv, input), conv); })
        .Case([&](dd::MatMulOp matmul) { convolve(matmul, input); })
        .Case([&](dd::DepthToSpaceOp shuffle) {
          builder_.add<SpreadOp>(input, shuffle.getBlockHeightAttr(), shuffle.getBlockWidthAttr());
        })
        .Case([&](dd::ActMatmulOp) { builder_.add<MultiplyOp>(input, other); })
        .Case([&](dd::UpsampleOp) { builder_.add<UpsampleOp>(input); })
        .Case([&](dd::SoftmaxOp) { builder_.add<SoftmaxOp>(input); })
        .Case([&](dd::PixelNormOp norm) {
          builder_.add<NormalizeOp>(input, norm.getEpsilonAttr(), norm.getCentersAttr());
        })
        .Case([&](dd::ConvertOp) { load(); })
        .Case([&](dd::BinaryOp each) { builder_.add<BinaryOp>(load(), other, each.getKindAttr()); })
        .Case([&](dd::AffineOp) { builder_.add<AffineOp>(load(), table); })
        .Case([&](dd::GroupNormOp norm) {
          const Value normalised = builder_.add<AffineOp>(load(), table);
          if (norm.getSilu())
            builder_.add<PointwiseOp>(normalised, ops::Pointwise{ops::PointwiseKind::Silu});
        })
        .Case([&](dd::PointwiseOp each) {
          const Value piece = load();
          auto norm = each.getInput().getDefiningOp<dd::GroupNormOp>();
          if (!each.is(ops::PointwiseKind::Silu) || !norm || !norm.getSilu())
            builder_.add<PointwiseOp>(piece, each.function());
        })
        .Default([](mlir::Operation *) { llvm::reportFatalInternalError("an op has no sweep"); });
  }

  /// Split blocks are encoded when the first product reads them.
  Value gridOf(Value tensor, bool isRightOperand = false) {
    const GridType type = gridFor(tensor, isRightOperand);
    if (!type.isSplit() || type.getFormat() == Format::Bf16)
      return grids_.lookup(tensor);
    Value &blocks = splitBlocks_[{tensor, type}];
    if (const Value values = unencoded_.lookup(tensor); !blocks)
      blocks = builder_.sweep(type, gridTypeOf(values).getChannels(),
                              [&] { builder_.add<LoadOp>(values); });
    return blocks;
  }

  /// Gives the op's result as a grid, or null if only its unencoded values are read.
  Value convert(mlir::Operation *op) {
    const Value input =
        unfolds(op) ? unfold(llvm::cast<dd::ConvOp>(op)) : gridOf(op->getOperand(0));
    const mlir::OperandRange activations = dd::activationsOf(op);
    const Value other =
        activations.size() > 1 ? gridOf(activations[1], /*isRightOperand=*/true) : nullptr;
    const Value table = tableFor(op, input);
    const GridType result = gridFor(op->getResult(0));
    const int64_t channels = computedChannels(op);
    const bool resizes = op->hasTrait<compiler::NeedsImage>();
    const int64_t width = (resizes ? result : gridTypeOf(input)).getWidth();
    auto gather = llvm::dyn_cast<dd::GatherPixelsOp>(op);
    const auto compute = [&](GridType type) -> Value {
      if (auto attention = llvm::dyn_cast<dd::LinearAttentionOp>(op))
        return attentions_.build(std::get<ops::LinearAttention>(dd::paramsOf(op)),
                                 {input, other, gridOf(attention.getValues())}, type);
      if (gather)
        return GatherOp::create(builder_, type, input, gather.getRows(), gather.getColumns());
      return builder_.sweep(type, channels, [&] { buildBody(op, input, other, table); });
    };
    const bool loads =
        !resizes && !op->hasTrait<compiler::Multiplies>() && !llvm::isa<dd::SoftmaxOp>(op);
    const bool splitsBlocks = result.isSplit() && result.getFormat() != Format::Bf16;
    const auto encodesItself = [&](mlir::Operation *user) { return splitsBlocks || unfolds(user); };
    const bool isReadUnencoded = llvm::any_of(op->getUsers(), encodesItself);
    const bool storesItself = llvm::isa<dd::DepthToSpaceOp, dd::GatherPixelsOp>(op)
                                  ? result.getFormat() == Format::Bf16
                                  : loads || result.getBorder() == 0;
    if (splitsBlocks && op->use_empty())
      return nullptr;
    if (width == result.getWidth() && storesItself && !isReadUnencoded)
      return compute(result);

    const auto bf16In = [&](int64_t rowWidth) {
      return builder_.getType<GridType>(result.getPixels(), rowWidth, channels, Format::Bf16, 0,
                                        Parts::Whole);
    };
    Value grid = isReadUnencoded && llvm::isa<dd::ConvertOp>(op) ? input : compute(bf16In(width));
    if (width != result.getWidth())
      grid = RegridOp::create(builder_, bf16In(result.getWidth()), grid);
    if (result.getFormat() == Format::Bf16)
      return grid;
    unencoded_.map(op->getResult(0), grid);
    if (isReadUnencoded && llvm::all_of(op->getUsers(), encodesItself))
      return nullptr;
    return builder_.sweep(result, channels, [&] { builder_.add<LoadOp>(grid); });
  }

  mlir::func::FuncOp function_;
  SweepBuilder builder_;
  LinearAttentionBuilder attentions_{builder_};
  mlir::IRMapping grids_;
  dd::DerivedConstants arranged_;
  /// The BF16 grids behind BFP16 tensors.
  mlir::IRMapping unencoded_;
  llvm::DenseMap<std::pair<Value, GridType>, Value> splitBlocks_;
};

struct ConvertDdToTilePass : impl::ConvertDdToTileBase<ConvertDdToTilePass> {
  void runOnOperation() override {
    if (failed(Converter(getOperation()).run()))
      signalPassFailure();
  }
};

} // namespace
} // namespace npuvae::tile
