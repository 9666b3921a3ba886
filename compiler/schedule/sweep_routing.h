#pragma once

#include "compiler/schedule/memtile_plan.h"
#include "compiler/schedule/sweep_plan.h"

namespace npuvae::schedule {

/// The memtile's part in a sweep, if it has the memory, locks and descriptors for it. Data is
/// reordered on its way into the memtile, which leaves the way out free to pad chunks.
std::optional<MemtileProgram> routeSweep(const SweepPlan &plan, int64_t stripTiles = 1);

/// Chunks of one size from DRAM to the cores of a column or row.
void routeChunks(MemtilePlan &memtile, const overlay::Path &path, int64_t chunkBytes);

/// Units that the four cores write with `fill` and that go to DRAM in the order of their rows.
class ResultJoin {
public:
  ResultJoin(MemtilePlan &memtile, int64_t unitBytes, int64_t junkBytes, int slots);
  void route(const Pattern &fill);

private:
  MemtilePlan &memtile_;
  int64_t unitBytes_;
  std::array<MemtilePlan::BufferId, device::kCoreRows> rings_{};
};

} // namespace npuvae::schedule
