// A memtile's share of a sweep. Data is reordered on its way into the memtile, which leaves the way
// out free to pad chunks.
#pragma once

#include "compiler/schedule/memtile_plan.h"
#include "compiler/schedule/sweep_plan.h"

namespace npuvae::schedule {

/// A ring that only passes chunks on has this many slots.
constexpr int kChunkSlots = 4;

/// The memtile's program, or nothing if it lacks the memory, locks or descriptors.
inline std::optional<MemtileProgram> routeSweep(const SweepPlan &plan, int64_t stripTiles = 1) {
  return plan.sweep.source->route(plan, stripTiles);
}

/// Passes chunks of one size from DRAM to the cores of a column or row.
void routeChunks(MemtilePlan &memtile, const overlay::Path &path, int64_t chunkBytes);

/// A unit is what one core hands to the memtile before it goes to DRAM.
struct ResultUnits {
  int64_t bytes;
  /// The core's last chunk ends this far beyond the unit.
  int64_t junkBytes;
  /// Where the core's words go in the unit.
  Pattern fill;
  /// A core makes this many for one tile.
  int64_t count = 1;
};

/// Sends the four cores' units to DRAM in the order of their rows.
void joinResults(MemtilePlan &memtile, const ResultUnits &units, int slots);

/// The routes that all sources build theirs from.
class Router {
public:
  explicit Router(const SweepPlan &plan) : plan_(plan) {}

  MemtilePlan &memtile() { return memtile_; }

  /// Adds the ring that all gathers share. Junk that pads a chunk is read from beyond its buffer,
  /// so this must come before the buffers of weights and results.
  void addGatherRing(int64_t unitBytes);
  /// Routes one pass. Several fetches share a slot, so that their pieces reach the cores in turn.
  void routeGather(const Gather &gather, int64_t fetches = 1);
  /// Passes the weights on as they lie in DRAM, if the sweep has any.
  void routeWeightChunks();

  /// One unit for each pass, with its pieces in order.
  ResultUnits unitPerPass() const;
  /// Adds the results, if the sweep stores any, and assigns addresses, locks and descriptors.
  std::optional<MemtileProgram> assign(const ResultUnits &results, int resultSlots) const;

protected:
  const SweepPlan &plan() const { return plan_; }
  int64_t chunkBytes() const { return plan_.rings.chunk(core::Fifo::Activations); }

private:
  const SweepPlan &plan_;
  MemtilePlan memtile_;
  MemtilePlan::BufferId gatherRing_ = 0;
};

} // namespace npuvae::schedule
