// From tile IR to the plain data that compiler/schedule works on.
#pragma once

#include "compiler/dialect/tile/tile.h"

namespace npuvae::tile {

schedule::Sweep describe(SweepOp sweep);
schedule::Steps describeSteps(SweepOp sweep);

schedule::AnySource describeAttention(GridType keys, GridType values);

schedule::Tiling toTiling(TilingAttr attribute);
TilingAttr toAttribute(const schedule::Tiling &tiling, mlir::MLIRContext *context);

} // namespace npuvae::tile
