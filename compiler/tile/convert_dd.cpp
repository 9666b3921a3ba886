#include "compiler/dd/dd.h"
#include "compiler/tile/passes.h"

#include <llvm/ADT/TypeSwitch.h>
#include <mlir/IR/IRMapping.h>

#include <limits>

namespace npuvae::tile {

#define GEN_PASS_DEF_CONVERTDDTOTILE
#include "compiler/tile/passes.pass-decls.inc"

namespace {

using mlir::Value;

GridType gridFor(Value tensor) {
  const auto [dtype, shape] = dd::toTensorType(tensor.getType());
  const bool isImage = shape.size() == 4;
  const Format format = dtype == ops::DType::Bf16    ? Format::Bf16
                        : dtype == ops::DType::Bfp16 ? Format::Bfp16
                                                     : Format::Bfp16Transposed;
  int64_t border = 0;
  for (mlir::Operation *user : tensor.getUsers())
    if (auto conv = llvm::dyn_cast<dd::ConvOp>(user))
      border = std::max(border, WeightShape::of(conv.getWeights()).taps / 2);
  return GridType::get(tensor.getContext(), isImage ? shape[1] * shape[2] : shape[1],
                       isImage ? shape[2] : core::kPiecePixels, shape.back(), format, border);
}

/// The channels that an op computes; its result may list more.
int64_t computedChannels(mlir::Operation *op) {
  if (llvm::isa<dd::ConvOp, dd::MatMulOp>(op))
    return WeightShape::of(op->getOperand(1)).outputs;
  if (auto product = llvm::dyn_cast<dd::ActMatmulOp>(op)) {
    const GridType other = gridFor(product.getRhs());
    return other.getFormat() == Format::Bfp16 ? other.getPixels() : other.getChannels();
  }
  return gridFor(op->getOperand(0)).getChannels();
}

/// What the op list can say and the array cannot do.
llvm::LogicalResult checkSupported(mlir::Operation *op) {
  if (llvm::isa<dd::LeakyReluOp, dd::EluOp, dd::HardSwishOp, dd::DepthToSpaceOp>(op))
    return mlir::emitError(op->getLoc(), "the array has no kernel for ")
           << op->getName().stripDialect();
  auto conv = llvm::dyn_cast<dd::ConvOp>(op);
  if (conv && !dd::geometryOf(conv).isPlain(1) && !dd::geometryOf(conv).isPlain(3))
    return mlir::emitError(op->getLoc(),
                           "the array takes only 1x1 and 3x3 convolutions with one group, stride "
                           "1, no dilation and padding that keeps the size");
  return llvm::success();
}

class Converter {
public:
  explicit Converter(mlir::func::FuncOp function)
      : function_(function), builder_(function.getLoc(), function.getContext()) {}

  llvm::LogicalResult run() {
    mlir::Block &body = function_.front();
    mlir::Operation *exit = body.getTerminator();
    if (body.getNumArguments() != 1 || exit->getNumOperands() != 1)
      return function_.emitOpError("must have one input and one output");
    for (mlir::Operation &op : body)
      if (failed(checkSupported(&op)))
        return llvm::failure();
    const Value input = body.addArgument(gridFor(body.getArgument(0)), function_.getLoc());
    grids_.map(body.getArgument(0), input);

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
    exit->setOperand(0, grids_.lookup(exit->getOperand(0)));
    for (mlir::Operation *op : llvm::reverse(converted))
      op->erase();
    body.eraseArgument(0);
    function_.setType(builder_.getFunctionType(input.getType(), exit->getOperandTypes()));
    return llvm::success();
  }

private:
  template <typename PieceOp, typename... Operands>
  Value add(Operands... operands) {
    return PieceOp::create(builder_, builder_.getType<PieceType>(), operands...);
  }

  Value sweep(mlir::Type result, int64_t channels, llvm::function_ref<void()> buildBody) {
    auto op = SweepOp::create(builder_, result, channels, TilingAttr());
    const mlir::OpBuilder::InsertionGuard guard(builder_);
    builder_.createBlock(&op.getBodyRegion());
    buildBody();
    return op.getResult(0);
  }

  Value tableFor(mlir::Operation *op, Value input) {
    const auto table = builder_.getType<TableType>();
    if (auto affine = llvm::dyn_cast<dd::AffineOp>(op))
      return TableOp::create(builder_, table, affine.getScale(), affine.getShift());
    auto norm = llvm::dyn_cast<dd::GroupNormOp>(op);
    if (!norm)
      return nullptr;
    const auto [pixels, width, channels] = gridTypeOf(input).extent();
    const Value moments = sweep(builder_.getType<MomentsType>(pixels, width, channels), channels,
                                [&] { add<LoadOp>(input); });
    return NormTableOp::create(builder_, table, moments, norm.getGamma(), norm.getBeta(),
                               norm.getGroupsAttr(), norm.getEpsilonAttr());
  }

  void buildBody(mlir::Operation *op, Value input, Value table) {
    const auto load = [&] { return add<LoadOp>(input); };
    llvm::TypeSwitch<mlir::Operation *>(op)
        .Case<dd::ConvOp, dd::MatMulOp>([&](auto product) {
          add<ConvolveOp>(mlir::ValueRange(input), product->getOperands().slice(1, 1),
                          product->getOperands().slice(2, 1));
        })
        .Case([&](dd::ActMatmulOp matmul) { add<MultiplyOp>(input, gridOf(matmul.getRhs())); })
        .Case([&](dd::UpsampleOp) { add<UpsampleOp>(input); })
        .Case([&](dd::SoftmaxOp) { add<SoftmaxOp>(input); })
        .Case([&](dd::ConvertOp) { load(); })
        .Case([&](dd::AddOp sum) { add<AddOp>(load(), gridOf(sum.getRhs())); })
        .Case([&](dd::AffineOp) { add<AffineOp>(load(), table); })
        .Case([&](dd::TanhOp) { add<TanhOp>(load()); })
        .Case([&](dd::ClipOp clip) { add<ClipOp>(load(), clip.getMinAttr(), clip.getMaxAttr()); })
        .Case([&](dd::ReluOp) {
          add<ClipOp>(load(), builder_.getF32FloatAttr(0),
                      builder_.getF32FloatAttr(std::numeric_limits<float>::infinity()));
        })
        .Case([&](dd::GroupNormOp norm) {
          const Value normalised = add<AffineOp>(load(), table);
          if (norm.getSilu())
            add<SiluOp>(normalised);
        })
        .Case([&](dd::SiluOp silu) {
          const Value piece = load();
          auto norm = silu.getInput().getDefiningOp<dd::GroupNormOp>();
          if (!norm || !norm.getSilu())
            add<SiluOp>(piece);
        });
  }

  Value gridOf(Value tensor) const { return grids_.lookup(tensor); }

  Value convert(mlir::Operation *op) {
    const Value input = gridOf(op->getOperand(0));
    const Value table = tableFor(op, input);
    const GridType result = gridFor(op->getResult(0));
    const int64_t channels = computedChannels(op);
    const int64_t width =
        llvm::isa<dd::UpsampleOp>(op) ? result.getWidth() : gridTypeOf(input).getWidth();
    const auto compute = [&](GridType type) {
      return sweep(type, channels, [&] { buildBody(op, input, table); });
    };
    const bool loads =
        !llvm::isa<dd::ConvOp, dd::MatMulOp, dd::ActMatmulOp, dd::UpsampleOp, dd::SoftmaxOp>(op);
    if (width == result.getWidth() && (loads || result.getBorder() == 0))
      return compute(result);

    const auto bf16In = [&](int64_t rowWidth) {
      return builder_.getType<GridType>(result.getPixels(), rowWidth, channels, Format::Bf16, 0);
    };
    Value grid = compute(bf16In(width));
    if (width != result.getWidth())
      grid = RegridOp::create(builder_, bf16In(result.getWidth()), grid);
    if (result.getFormat() == Format::Bf16)
      return grid;
    return sweep(result, channels, [&] { add<LoadOp>(grid); });
  }

  mlir::func::FuncOp function_;
  mlir::ImplicitLocOpBuilder builder_;
  mlir::IRMapping grids_;
};

struct ConvertDdToTilePass : impl::ConvertDdToTileBase<ConvertDdToTilePass> {
  void runOnOperation() override {
    if (failed(Converter(getOperation()).run()))
      signalPassFailure();
  }
};

} // namespace
} // namespace npuvae::tile
