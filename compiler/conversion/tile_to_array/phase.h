// A phase programs the array once, streams work through it and leaves it idle. The work comes in
// strips, which are dealt to the columns in turn; a round gives each column one.
#pragma once

#include "compiler/conversion/tile_to_array/rotation.h"
#include "compiler/conversion/tile_to_array/script_builder.h"

namespace npuvae::lowering {

/// One descriptor of a shim task. Offsets are in bytes.
struct Leg {
  mlir::Value buffer;
  device::Descriptor descriptor;
  int64_t offset = 0;
  /// What each strip across, each row of strips and each segment adds to the offset.
  int64_t perStrip = 0;
  int64_t perStripRow = 0;
  int64_t perSegment = 0;
  /// What a slice adds, if the leg moves a window of a grid.
  std::function<Index(const Index &slice)> ofSlice;
};

/// A chain of legs that a shim channel runs. It has none if the channel is not used.
struct ShimTask {
  std::vector<Leg> legs;
  int64_t runs = 1;
};

/// Strips are numbered [slice][row][across].
struct StripGrid {
  int64_t across = 1;
  int64_t down = 1;
  int64_t slices = 1;

  struct Position {
    Index slice;
    Index row;
    Index across;
  };

  int64_t perSlice() const { return across * down; }
  int64_t count() const { return slices * perSlice(); }
  Position positionOf(const Index &strip) const;
};

struct Phase {
  StripGrid grid;
  /// The phase takes these of the grid's strips.
  int64_t firstStrip = 0;
  int64_t strips = 1;
  /// A strip's fetch and weights are queued once per segment, and its store with the last.
  int64_t segments = 1;

  ShimTask fetch;
  ShimTask store;
  std::array<ShimTask, device::kCoreRows> weights;
  schedule::MemtileProgram memtile;
  schedule::CoreRings rings;
  /// This is empty if the cores are not needed.
  std::function<void(const ScriptBuilder &, const Phase &)> script;
  /// The cores send the one slot of their result rings as it is, with no script and no locks, and
  /// the memtile's chains run once. Then all channels stop by themselves.
  bool onlySendsMemory = false;
  /// The estimated time of a round.
  double roundCycles = 0;

  int64_t rounds() const { return ceilDiv(strips, device::kColumns); }
  bool hasWeights() const { return !weights[0].legs.empty(); }
  /// A broadcast stops unless all its sinks read, so with weights every column must run.
  int64_t columns() const {
    return hasWeights() ? device::kColumns : std::min<int64_t>(strips, device::kColumns);
  }
  Index stripsOf(const Index &column) const {
    return (strips + device::kColumns - 1 - column) / device::kColumns;
  }
  /// The grid's strip that a column takes in a round.
  Index stripAt(const Index &round, const Index &column) const {
    return round * device::kColumns + column + firstStrip;
  }

  /// Neither is ever too low.
  int64_t instructionBytesPerRound() const;
  int64_t instructionBytes() const;
};

void buildPhase(IndexBuilder &builder, const Phase &phase, Rotation &rotation);

} // namespace npuvae::lowering
