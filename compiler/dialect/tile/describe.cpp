#include "compiler/dialect/tile/describe.h"

#include <llvm/ADT/TypeSwitch.h>

namespace npuvae::tile {
namespace {

using schedule::Source;

void describeTerms(ConvolveOp convolve, schedule::Sweep &sweep) {
  sweep.source = Source::Convolve;
  sweep.bandPlanes = static_cast<int64_t>(convolve.getBandPlanes().value_or(0));
  for (const auto [input, weights] : llvm::zip(convolve.getInputs(), convolve.getWeights())) {
    const WeightShape shape = WeightShape::of(weights);
    schedule::Term &term = sweep.terms.emplace_back(schedule::Term{
        shape.depth, shape.tapRows, shape.tapColumns, gridTypeOf(input).getBorder()});
    if (SweepOp staging = stagingOf(input))
      term.staged = describeSteps(staging);
    sweep.doubles |= shape.phases > 1;
  }
  if (sweep.doubles) {
    sweep.extent.pixels /= 4;
    sweep.extent.width /= 2;
  }
}

void describeUnfolding(UnfoldOp unfold, schedule::Sweep &sweep) {
  const auto axis = [](llvm::ArrayRef<int64_t> fields, int64_t extent) {
    return schedule::SliceAxis{fields[0], fields[1], fields[2], fields[3], extent};
  };
  const schedule::Extent image = unfold.getInput().getType().extent();
  sweep.source = Source::Unfold;
  sweep.slicing = {axis(unfold.getDown(), image.rows()), axis(unfold.getAcross(), image.width),
                   static_cast<int64_t>(unfold.getCopies())};
  sweep.extent.channels /= sweep.slicing.count();
}

void describeSpreading(SpreadOp spread, schedule::Sweep &sweep) {
  const auto axis = [](int64_t block) { return schedule::SliceAxis{block, block, 1}; };
  sweep.source = Source::Spread;
  sweep.slicing = {axis(spread.getBlockHeight()), axis(spread.getBlockWidth())};
  sweep.extent = spread.getInput().getType().extent();
  sweep.extent.channels /= sweep.slicing.count();
}

} // namespace

schedule::Steps describeSteps(SweepOp sweep) {
  schedule::Steps steps;
  for (mlir::Operation &step : sweep.steps())
    llvm::TypeSwitch<mlir::Operation *>(&step)
        .Case([&](BinaryOp) { ++steps.addends; })
        .Case([&](AffineOp) {
          steps.usesTable = true;
          ++steps.cheapSteps;
        })
        .Case([&](PointwiseOp each) {
          ++(each.function().row().isTranscendental ? steps.exponentials : steps.cheapSteps);
        })
        .Default([](mlir::Operation *) { llvm::reportFatalInternalError("a step has no cost"); });
  return steps;
}

schedule::Sweep describe(SweepOp sweep) {
  schedule::Sweep result{.steps = describeSteps(sweep),
                         .gathersMoments = static_cast<bool>(sweep.moments())};
  if (sweep.grid()) {
    const GridType grid = sweep.grid().getType();
    result.extent = grid.extent();
    result.store = static_cast<schedule::Format>(grid.getFormat());
    result.border = grid.getBorder();
  } else {
    result.extent = sweep.moments().getType().extent();
  }
  llvm::TypeSwitch<mlir::Operation *>(sweep.source())
      .Case([&](LoadOp) { result.source = Source::Load; })
      .Case([&](UpsampleOp) { result.source = Source::Upsample; })
      .Case([&](SoftmaxOp) { result.source = Source::Softmax; })
      .Case([&](UnfoldOp unfold) { describeUnfolding(unfold, result); })
      .Case([&](SpreadOp spread) { describeSpreading(spread, result); })
      .Case([&](ConvolveOp convolve) { describeTerms(convolve, result); })
      .Case([&](MultiplyOp multiply) {
        const GridType other = gridTypeOf(multiply.getOther());
        result.source = Source::Multiply;
        result.transposedWeights = other.getFormat() == Format::Bfp16Transposed;
        result.terms = {{result.transposedWeights ? other.getPixels() : other.getChannels()}};
      })
      .Case([&](AttendOp attend) {
        const GridType keys = attend.getKeys().getType();
        result.source = Source::Attend;
        result.terms = {{keys.getChannels()}};
        result.keys = keys.getPixels();
      });
  return result;
}

llvm::SmallVector<mlir::Value> fetchedGrids(SweepOp sweep) {
  llvm::SmallVector<mlir::Value> grids;
  if (auto convolve = llvm::dyn_cast<ConvolveOp>(sweep.source())) {
    for (const mlir::Value input : convolve.getInputs()) {
      SweepOp staging = stagingOf(input);
      grids.push_back(staging ? staging.source()->getOperand(0) : input);
    }
  } else {
    grids.append(describe(sweep).sourceGrids(), sweep.source()->getOperand(0));
  }
  for (BinaryOp add : sweep.getOps<BinaryOp>())
    grids.push_back(add.getOther());
  return grids;
}

schedule::Tiling toTiling(TilingAttr attribute) {
  return {attribute.getRows(),   attribute.getWidth(),    attribute.getPlanes(),
          attribute.getBlocks(), attribute.getResident(), attribute.getKeepsWeights()};
}

TilingAttr toAttribute(const schedule::Tiling &tiling, mlir::MLIRContext *context) {
  return TilingAttr::get(context, tiling.rows, tiling.width, tiling.planes, tiling.blocks,
                         tiling.resident, tiling.keepsWeights);
}

} // namespace npuvae::tile
