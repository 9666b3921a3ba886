#include "compiler/dialect/tile/describe.h"

#include "compiler/dialect/tile/step_kernels.h"
#include "compiler/schedule/sources/attend.h"
#include "compiler/schedule/sources/convolve.h"
#include "compiler/schedule/sources/load.h"
#include "compiler/schedule/sources/multiply.h"
#include "compiler/schedule/sources/normalize.h"
#include "compiler/schedule/sources/softmax.h"
#include "compiler/schedule/sources/spread.h"
#include "compiler/schedule/sources/unfold.h"
#include "compiler/schedule/sources/upsample.h"

#include <llvm/ADT/TypeSwitch.h>

namespace npuvae::tile {

void LoadOp::describe(schedule::Sweep &sweep) {
  sweep.source = schedule::Load(countOf(getInput().getType().parts()));
}

void UpsampleOp::describe(schedule::Sweep &sweep) {
  sweep.source = schedule::Upsample();
}

void SoftmaxOp::describe(schedule::Sweep &sweep) {
  sweep.source = schedule::Softmax(countOf(getInput().getType().parts()));
}

void NormalizeOp::describe(schedule::Sweep &sweep) {
  sweep.source = schedule::Normalize(getCenters());
}

void UnfoldOp::describe(schedule::Sweep &sweep) {
  const auto axis = [](SliceAxisAttr slices, int64_t extent) {
    return schedule::SliceAxis{.count = slices.getCount(),
                               .stride = slices.getStride(),
                               .step = slices.getStep(),
                               .pad = slices.getPad(),
                               .extent = extent};
  };
  const schedule::Extent image = getInput().getType().extent();
  const schedule::Slicing slicing{axis(getDown(), image.rows()), axis(getAcross(), image.width),
                                  static_cast<int64_t>(getCopies())};
  sweep.source = schedule::Unfold(slicing, countOf(getInput().getType().parts()));
  sweep.extent.channels /= slicing.count();
}

void SpreadOp::describe(schedule::Sweep &sweep) {
  const auto axis = [](int64_t block) { return schedule::SliceAxis{block, block, 1}; };
  const schedule::Slicing slicing{axis(getBlockHeight()), axis(getBlockWidth())};
  sweep.source = schedule::Spread(slicing);
  sweep.extent = getInput().getType().extent();
  sweep.extent.channels /= slicing.count();
}

schedule::Term describeTerm(mlir::Value input, mlir::Value weights) {
  const WeightShape shape = WeightShape::of(weights);
  const GridType grid = gridTypeOf(input);
  return {summedDepth(shape.depth, grid.parts()), shape.tapRows, shape.tapColumns,
          grid.getBorder()};
}

void ConvolveOp::describe(schedule::Sweep &sweep) {
  schedule::Convolve convolve;
  convolve.bandPlanes = static_cast<int64_t>(getBandPlanes().value_or(0));
  for (const auto [input, weights] : llvm::zip(getInputs(), getWeights())) {
    schedule::Term &term = convolve.terms.emplace_back(describeTerm(input, weights));
    if (SweepOp staging = stagingOf(input))
      term.staged = describeSteps(staging);
    convolve.doubles |= WeightShape::of(weights).corners > 1;
  }
  if (convolve.doubles) {
    sweep.extent.pixels /= 4;
    sweep.extent.width /= 2;
  }
  sweep.source = convolve;
}

void MultiplyOp::describe(schedule::Sweep &sweep) {
  const GridType other = gridTypeOf(getOther());
  const bool transposed = other.getFormat() == Format::Bfp16Transposed;
  sweep.source = schedule::Multiply(
      summedDepth(transposed ? other.getPixels() : other.getChannels(), other.parts()), transposed,
      gridTypeOf(getInput()).getFormat() == Format::Bfp16Transposed);
}

schedule::AnySource describeAttention(GridType keys, GridType values) {
  return schedule::Attend(summedDepth(keys.getChannels(), keys.parts()), keys.getPixels(),
                          countOf(values.parts()));
}

void AttendOp::describe(schedule::Sweep &sweep) {
  sweep.source = describeAttention(getKeys().getType(), getValues().getType());
}

schedule::Steps describeSteps(SweepOp sweep) {
  schedule::Steps steps;
  for (mlir::Operation &step : sweep.steps())
    llvm::TypeSwitch<mlir::Operation *>(&step)
        .Case([&](BinaryOp) { ++steps.addends; })
        .Case([&](AffineOp affine) {
          steps.usesTable = true;
          steps.cheapSteps += isDoneByNextStep(affine) ? 0 : 1;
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
    result.parts = grid.parts();
    result.border = grid.getBorder();
  } else {
    result.extent = sweep.moments().getType().extent();
  }
  llvm::cast<SourceOpInterface>(sweep.source()).describe(result);
  return result;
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
