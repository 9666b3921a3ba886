// From tile IR to the plain data that compiler/schedule works on.
#pragma once

#include "compiler/dialect/tile/tile.h"
#include "compiler/schedule/sources/product.h"

namespace npuvae::tile {

schedule::Sweep describe(SweepOp sweep);
schedule::Steps describeSteps(SweepOp sweep);

/// One input of a tile.convolve, as it is if it is not staged.
schedule::Term describeTerm(mlir::Value input, mlir::Value weights);
schedule::AnySource describeAttention(GridType keys, GridType values);

schedule::Tiling toTiling(TilingAttr attribute);
TilingAttr toAttribute(const schedule::Tiling &tiling, mlir::MLIRContext *context);

} // namespace npuvae::tile
