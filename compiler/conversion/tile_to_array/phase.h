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
  /// What each strip across, each row of strips and each stage adds to the offset.
  int64_t perStrip = 0;
  int64_t perStripRow = 0;
  int64_t perStage = 0;
  /// What a slice adds, if the strips come in slices.
  std::function<Index(const Index &slice)> ofSlice;
};

/// Has no legs if the channel is not used.
struct ShimTask {
  std::vector<Leg> legs;
  int64_t runs = 1;
};

struct Phase {
  int64_t strips = 1;
  int64_t stripsAcross = 1;
  /// Strips are numbered [slice][row][across].
  int64_t slices = 1;
  /// A strip's fetch and weights are queued once per stage, and its store with the last.
  int64_t stages = 1;

  ShimTask fetch;
  ShimTask store;
  std::array<ShimTask, device::kCoreRows> weights;
  schedule::MemtileProgram memtile;
  schedule::CoreRings rings;
  /// Empty if the cores take no part.
  std::function<void(const ScriptBuilder &)> script;

  int64_t rounds() const { return ceilDiv(strips, device::kColumns); }
  bool hasWeights() const { return !weights[0].legs.empty(); }
  /// A broadcast stops unless all its sinks read, so with weights every column takes part.
  int64_t columns() const {
    return hasWeights() ? device::kColumns : std::min<int64_t>(strips, device::kColumns);
  }
  Index stripsOf(const Index &column) const {
    return (strips + device::kColumns - 1 - column) / device::kColumns;
  }
};

void buildPhase(IndexBuilder &builder, const Phase &phase);

} // namespace npuvae::lowering
