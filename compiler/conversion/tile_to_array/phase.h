// A phase programs the array once, streams work through it and leaves it idle. The work comes in
// strips, which are dealt to the columns in turn; a round gives each column one.
#pragma once

#include "compiler/conversion/tile_to_array/script_builder.h"
#include "compiler/schedule/memtile_plan.h"
#include "compiler/schedule/sweep_plan.h"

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

struct Phase {
  int64_t strips = 1;
  int64_t stripsAcross = 1;
  /// Strips are numbered [slice][row][across].
  int64_t slices = 1;
  /// A strip's fetch and weights are queued once per segment, and its store with the last.
  int64_t segments = 1;

  ShimTask fetch;
  ShimTask store;
  std::array<ShimTask, device::kCoreRows> weights;
  schedule::MemtileProgram memtile;
  schedule::CoreRings rings;
  /// This is empty if the cores are not needed.
  std::function<void(const ScriptBuilder &)> script;

  int64_t rounds() const { return ceilDiv(strips, device::kColumns); }
  bool hasWeights() const { return !weights[0].legs.empty(); }
  /// A broadcast stops unless all its sinks read, so with weights every column must run.
  int64_t columns() const {
    return hasWeights() ? device::kColumns : std::min<int64_t>(strips, device::kColumns);
  }
  Index stripsOf(const Index &column) const {
    return (strips + device::kColumns - 1 - column) / device::kColumns;
  }
};

void buildPhase(IndexBuilder &builder, const Phase &phase);

} // namespace npuvae::lowering
