// A sweep is one job of the array: it computes a grid tile by tile. This is all that scheduling
// needs to know about one, and the choices that it makes.
#pragma once

#include "compiler/schedule/grid.h"
#include "compiler/schedule/source.h"

namespace npuvae::schedule {

/// What happens to each piece between its source and its store.
struct Steps {
  /// Grids that are added, each of which is one more fetch.
  int64_t addends = 0;
  /// At most one step takes a table from the weight stream.
  bool usesTable = false;
  int64_t cheapSteps = 0;
  int64_t exponentials = 0;

  int64_t count() const { return addends + cheapSteps + exponentials; }

  friend auto operator<=>(const Steps &, const Steps &) = default;
};

struct Sweep {
  AnySource source;
  /// What the tiles cover. That is the result, unless the source says otherwise.
  Extent extent;
  Steps steps;
  /// This is empty if the sweep only gathers moments.
  std::optional<Format> store;
  /// This many zeros are stored around the result.
  int64_t border = 0;
  bool gathersMoments = false;
  /// The sweep runs once for each part that it stores.
  Parts parts = Parts::Whole;

  bool encodes() const { return store && store != Format::Bf16; }

  friend auto operator<=>(const Sweep &, const Sweep &) = default;
};

/// A column computes one tile at a time, `planes` planes per pass. Its four cores share out those
/// planes, and where there are fewer than four, also the tile's rows.
struct Tiling {
  /// The rows that one core computes.
  int64_t rows;
  int64_t width;
  int64_t planes;
  /// A core holds this many blocks of a product's first term at once.
  int64_t blocks = 0;
  /// Whether BFP16 inputs stay in the memtile for all passes, rather than being fetched for each.
  bool resident = false;
  /// Whether constant weights stay in their memtiles for a strip, rather than for one tile.
  bool keepsWeights = false;

  int64_t coresPerPlane() const { return device::kCoreRows / planes; }
  int64_t tileRows() const { return rows * coresPerPlane(); }
  /// What one core computes in one pass.
  int64_t pieces() const { return rows * width / core::kPiecePixels; }
};

} // namespace npuvae::schedule
