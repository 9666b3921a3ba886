#include "compiler/dialect/tile/tile.h"

#include "compiler/dialect/dd/dd.h"
#include "compiler/dialect/tile/describe.h"
#include "compiler/support/mirrored_enum.h"

#include <llvm/ADT/TypeSwitch.h>
#include <mlir/IR/DialectImplementation.h>

#include "compiler/dialect/tile/tile.dialect-defs.inc"
#include "compiler/dialect/tile/tile.enum-defs.inc"
#include "compiler/dialect/tile/tile.op-interface-defs.inc"

#define GET_TYPEDEF_CLASSES
#include "compiler/dialect/tile/tile.typedef-defs.inc"

#define GET_ATTRDEF_CLASSES
#include "compiler/dialect/tile/tile.attrdef-defs.inc"

#define GET_OP_CLASSES
#include "compiler/dialect/tile/tile.op-defs.inc"

namespace npuvae::tile {
namespace {

template <typename Type>
mlir::TypedValue<Type> resultOfType(SweepOp sweep) {
  for (const mlir::Value result : sweep.getOutputs())
    if (llvm::isa<Type>(result.getType()))
      return llvm::cast<mlir::TypedValue<Type>>(result);
  return nullptr;
}

llvm::LogicalResult verifyStaged(SweepOp sweep) {
  if (sweep.getNumResults() != 1 || !sweep.grid() || !sweep.grid().hasOneUse() ||
      !llvm::isa<ConvolveOp>(*sweep.grid().user_begin()))
    return sweep.emitOpError("is nested, so it must give one input of a tile.convolve");
  if (!llvm::isa<LoadOp>(sweep.source()) || !sweep.getOps<BinaryOp>().empty())
    return sweep.emitOpError("is nested, so it may read one grid only, with tile.load");
  return llvm::success();
}

} // namespace

NPUVAE_ASSERT_MIRRORED(Format, schedule::Format, Bf16);
NPUVAE_ASSERT_MIRRORED(Format, schedule::Format, Bfp16);
NPUVAE_ASSERT_MIRRORED(Format, schedule::Format, Bfp16Transposed);
NPUVAE_ASSERT_MIRRORED(Parts, schedule::Parts, Whole);
NPUVAE_ASSERT_MIRRORED(Parts, schedule::Parts, HighLow);
NPUVAE_ASSERT_MIRRORED(Parts, schedule::Parts, HighLowHigh);
NPUVAE_ASSERT_MIRRORED(Parts, schedule::Parts, HighHighLow);

void TileDialect::initialize() {
  addTypes<GridType, MomentsType, TableType, PieceType>();
  addAttributes<SliceAxisAttr, TilingAttr>();
  addOperations<
#define GET_OP_LIST
#include "compiler/dialect/tile/tile.op-defs.inc"
      >();
}

llvm::LogicalResult SliceAxisAttr::verify(llvm::function_ref<mlir::InFlightDiagnostic()> emitError,
                                          int64_t count, int64_t stride, int64_t step,
                                          int64_t pad) {
  if (count < 1 || stride < 1 || step < 0 || pad < 0)
    return emitError()
           << "a slice axis needs a positive count and stride, and no negative step or pad";
  return llvm::success();
}

WeightShape WeightShape::of(mlir::Value weights) {
  const auto shape = llvm::cast<mlir::ShapedType>(weights.getType()).getShape();
  if (shape.size() == 2)
    return {1, shape[1], 1, 1, shape[0]};
  const auto kernel = shape.take_back(4);
  return {shape.size() == 5 ? shape[0] : 1, kernel[0], kernel[1], kernel[2], kernel[3]};
}

llvm::SmallVector<mlir::Operation *> jobsOf(mlir::func::FuncOp function) {
  llvm::SmallVector<mlir::Operation *> jobs;
  for (mlir::Operation &op : function.front())
    if (op.hasTrait<Job>())
      jobs.push_back(&op);
  return jobs;
}

SweepOp stagingOf(mlir::Value input) {
  auto producer = input.getDefiningOp<SweepOp>();
  return producer && llvm::isa<SweepOp>(producer->getParentOp()) ? producer : nullptr;
}

mlir::TypedValue<GridType> SweepOp::grid() {
  return resultOfType<GridType>(*this);
}

mlir::TypedValue<MomentsType> SweepOp::moments() {
  return resultOfType<MomentsType>(*this);
}

mlir::Operation *SweepOp::source() {
  const auto found = llvm::find_if(*getBody(), llvm::IsaPred<SourceOpInterface>);
  return found == getBody()->end() ? nullptr : &*found;
}

llvm::iterator_range<mlir::Block::iterator> SweepOp::steps() {
  return {std::next(source()->getIterator()), getBody()->end()};
}

mlir::Value SweepOp::table() {
  const auto affines = getOps<AffineOp>();
  return affines.empty() ? mlir::Value() : (*affines.begin()).getTable();
}

llvm::LogicalResult SweepOp::verifyRegions() {
  if (getNumResults() == 0 || getNumResults() != (grid() ? 1 : 0) + (moments() ? 1 : 0))
    return emitOpError("must give a grid, moments, or one of each");
  if (!source() || !std::all_of(getBody()->begin(), source()->getIterator(),
                                [](mlir::Operation &op) { return llvm::isa<SweepOp>(op); }))
    return emitOpError("must have a source, with only nested sweeps before it");
  for (mlir::Operation &step : steps())
    if (!step.hasTrait<Step>() || step.getOperand(0) != step.getPrevNode()->getResult(0))
      return step.emitOpError("must be a step that takes the piece before it");
  const bool loads = llvm::isa<LoadOp, NormalizeOp>(source());
  if (llvm::hasNItemsOrMore(getOps<AffineOp>(), loads ? 2 : 1))
    return emitOpError("may use one table, and only on what it loads");
  auto convolve = llvm::dyn_cast<ConvolveOp>(source());
  const bool stagesAll = convolve && llvm::all_of(convolve.getInputs(), stagingOf);
  if (grid() && grid().getType().getBorder() != 0 && !loads && !stagesAll)
    return emitOpError("can store a border only around what it loads, or stages and convolves");
  if (grid() && grid().getType().isSplit() &&
      (moments() || (grid().getType().getParts() == Parts::HighLow && hasSteps())))
    return emitOpError("stores parts, so it can gather no moments, nor apply steps to split sums");
  return llvm::isa<SweepOp>((*this)->getParentOp()) ? verifyStaged(*this) : llvm::success();
}

llvm::LogicalResult PointwiseOp::verify() {
  return compiler::verifyPointwise(*this, getKind(), getParametersAttr());
}

llvm::LogicalResult ConstantGridOp::verify() {
  const GridType grid = getType();
  if (!getValues().getDefiningOp<dd::ConstantOp>() || grid.isSplit() ||
      getValues().getType().getShape().vec() != Shape{grid.getPixels(), grid.getChannels()})
    return emitOpError("needs a constant with a row for each pixel of its grid");
  return llvm::success();
}

llvm::LogicalResult ConvolveOp::verify() {
  if (getInputs().empty())
    return emitOpError("needs an input");
  for (const auto [index, input, weights, bias] :
       llvm::enumerate(getInputs(), getWeights(), getBiases())) {
    const int64_t rank = llvm::cast<mlir::ShapedType>(weights.getType()).getRank();
    if (!weights.getDefiningOp<dd::ConstantOp>() || !bias.getDefiningOp<dd::ConstantOp>() ||
        (rank != 2 && rank != 4 && rank != 5))
      return emitOpError("needs constant biases, and constant weights of rank 2, 4 or 5");
    const int64_t border = gridTypeOf(input).getBorder();
    const WeightShape shape = WeightShape::of(weights);
    const int64_t taps = std::max(shape.tapRows, shape.tapColumns);
    if (border != 0 && taps / 2 > border)
      return emitOpError("has ") << taps << " taps per side, but a border of " << border;
    if (shape.tapColumns > kMaxTapColumns)
      return emitOpError("may have at most ") << kMaxTapColumns << " taps across";
    if (index > 0 &&
        !describeTerm(input, weights).canFollow(describeTerm(getInputs()[0], getWeights()[0])))
      return emitOpError("has a later input that is neither pointwise nor like the first");
    const schedule::Extent from = gridTypeOf(input).extent();
    if (const auto to = getParentOp().grid();
        to && border == 0 && taps > 1 &&
        (from.rows() + 1 - shape.tapRows != to.getType().extent().rows() ||
         from.width + 1 - shape.tapColumns != to.getType().getWidth()))
      return emitOpError("has an input with no border that is not as large as its taps need");
  }
  return llvm::success();
}

int64_t ConvolveOp::productsPerValue() {
  int64_t products = 0;
  for (const mlir::Value weights : getWeights()) {
    const WeightShape shape = WeightShape::of(weights);
    products += shape.depth * (shape.corners > 1 ? 3 * 3 : shape.taps());
  }
  return getProducts().value_or(products);
}

} // namespace npuvae::tile
