// A strip is tiles in a line that one column takes as one task for each shim channel. Long strips
// need few instructions, but must divide their line, and leave columns idle in the last round.
#pragma once

#include "compiler/conversion/tile_to_array/phase.h"
#include "compiler/schedule/cost.h"

namespace npuvae::lowering {

struct Range {
  int64_t first;
  int64_t count;
};

struct StripShape {
  int64_t tiles = 1;
  /// Otherwise it runs across.
  bool runsDown = false;

  int64_t tilesAcross() const { return runsDown ? 1 : tiles; }
  int64_t tilesDown() const { return runsDown ? tiles : 1; }
};

/// A rectangle of a sweep's tiles, in all its slices, that strips of one shape fill.
struct StripBlock {
  Range rows;
  Range columns;
  int64_t slices;
  StripShape shape;

  StripGrid grid() const {
    return {columns.count / shape.tilesAcross(), rows.count / shape.tilesDown(), slices};
  }
};

/// Fills the rectangle with one block, or with two if no long strip divides it. `shapes` start with
/// a single tile.
llvm::SmallVector<StripBlock, 2> fillWithStrips(const StripBlock &rectangle,
                                                llvm::ArrayRef<StripShape> shapes,
                                                const schedule::SweepCost &cost);

} // namespace npuvae::lowering
