#include "compiler/schedule/cost.h"

#include "device/timing.h"

#include <algorithm>

namespace npuvae::schedule {
namespace {

using namespace core;
using namespace timing;

/// A stride between rows that is as bad as any.
constexpr int64_t kFarApart = 4097;

/// One shim task: its descriptor, the patch of its address, the push and the wait.
constexpr double kShimTask = 2 * kWriteCycles + kPushCycles + kWaitCycles;

/// Setting up a ring in a core or a chain in a memtile, with two locks and a descriptor, and
/// resetting its channel afterwards.
constexpr double kChannelCycles = 3 * kWriteCycles + kPushCycles + 2 * kMaskWriteCycles;

/// The firmware's time to set the array up for a phase, and to leave it idle.
double setUpCycles(int64_t columns, int64_t rings, int64_t memtileChannels, int64_t scriptBytes) {
  const double core = static_cast<double>(rings) * kChannelCycles +
                      static_cast<double>(scriptBytes) * kBlockWriteCyclesPerByte + kWriteCycles +
                      kWaitCycles;
  return static_cast<double>(columns) *
         (device::kCoreRows * core + static_cast<double>(memtileChannels) * kChannelCycles);
}

double setUpCycles(const SweepPlan &plan) {
  // No script is written yet. Those of sweeps fill about a third of their room.
  constexpr int64_t kUsualScriptBytes = kScriptBytes / 3;
  constexpr int64_t kResultChannels = device::kCoreRows + 1;
  const int64_t rings =
      std::ranges::count_if(plan.rings.chunkBytes, [](int64_t b) { return b > 0; });
  const int64_t columns = plan.weightChunks > 0 ? device::kColumns : plan.workingColumns();
  double cycles =
      setUpCycles(columns, rings, 2 + (plan.store ? kResultChannels : 0), kUsualScriptBytes);
  // Moments leave in a phase of their own.
  if (plan.sweep.gathersMoments)
    cycles += setUpCycles(plan.workingColumns(), 1, kResultChannels, 0);
  return cycles;
}

/// The bytes that one tile moves, and what they count for at the DRAM port.
struct Traffic {
  double bytes = 0;
  double portBytes = 0;

  void add(const Window &window, Format format) {
    const auto moved = static_cast<double>(window.pixelsMoved() * pixelBytes(format));
    const int64_t runPixels = window.columnStep == 1 ? window.columns : 1;
    bytes += moved;
    portBytes += moved * portLoad(runPixels * pixelBytes(format), kFarApart);
  }
};

} // namespace

Estimate estimate(const SweepPlan &plan) {
  const auto rounds = static_cast<double>(ceilDiv(plan.tiles(), device::kColumns));
  const double columns = static_cast<double>(plan.tiles()) / rounds;
  Traffic fetched;
  for (const Fetch &fetch : plan.fetches)
    fetched.add(fetch.window, fetch.format);
  Traffic stored;
  if (plan.store && plan.sweep.store)
    stored.add(*plan.store, *plan.sweep.store);

  const int64_t stripTiles = plan.longestStrip();
  const double read = columns * fetched.portBytes * static_cast<double>(plan.segments) +
                      static_cast<double>(device::kCoreRows * plan.weightBytes()) /
                          static_cast<double>(plan.tilesPerWeightFetch(stripTiles));
  const double written = columns * stored.portBytes;
  const double dram = std::max({std::max(read, written) / kDramOneWayBytesPerCycle,
                                (read + written) / kDramBothWaysBytesPerCycle,
                                std::max(fetched.bytes, stored.bytes) / kShimBytesPerCycle});
  const double firmware = columns * kShimTask * static_cast<double>(plan.fetches.size() + 1) /
                          static_cast<double>(stripTiles);
  const double core = plan.sweep.source->coreCycles(plan);
  const double slowest = std::max({core, dram, firmware});
  // What is not the bottleneck still counts a little: nothing overlaps perfectly.
  constexpr double kOverlapLoss = 0.05;
  // Nothing hides the first fetch and the last store.
  const double firstAndLast = dram / static_cast<double>(plan.tiling.resident ? 1 : plan.passes);
  return {setUpCycles(plan) + firstAndLast + rounds * (slowest + kOverlapLoss * (dram + firmware)),
          rounds * dram};
}

} // namespace npuvae::schedule
