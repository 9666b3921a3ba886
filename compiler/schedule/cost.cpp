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

/// The firmware's time to start the array on a phase, and to leave it idle.
struct SetUpCycles {
  /// This part may be done in an earlier phase's lull.
  double early = 0;
  /// So may this, or else while the cores work on their first results.
  double ofResults = 0;
  double late = 0;
};

SetUpCycles setUpCycles(const SweepPlan &plan, int64_t workingColumns) {
  // No script or route is made yet. A sweep's script fills about a third of its room, and staging
  // another half. A memtile's channel has about two descriptors and two locks.
  const bool stages =
      std::ranges::any_of(plan.terms, [](const TermPlan &term) { return term.staged.has_value(); });
  const double scriptCycles = kScriptBytes * kBlockWriteCyclesPerByte * (stages ? 5 : 2) / 6;
  constexpr double kChainCycles = 4 * kWriteCycles;
  constexpr double kResetCycles = 2 * kWriteCycles;
  constexpr int64_t kResultChannels = device::kCoreRows + 1;
  const auto columns = static_cast<double>(workingColumns);
  const double cores = device::kCoreRows * (plan.weightChunks > 0 ? device::kColumns : columns);
  // Each core also needs the entry of its script, the lock that starts it, and a wait for its end.
  SetUpCycles cycles{.early = cores * scriptCycles + columns * 2 * kChainCycles,
                     .late = cores * (2 * kWriteCycles + kWaitCycles) +
                             columns * 2 * (kPushCycles + kResetCycles)};
  for (const Fifo fifo : {Fifo::Activations, Fifo::Weights, Fifo::Results}) {
    if (plan.rings.chunk(fifo) == 0)
      continue;
    const bool sends = fifo == Fifo::Results;
    (sends ? cycles.ofResults : cycles.early) += cores * plan.rings.ring(fifo).slots * kWriteCycles;
    (sends ? cycles.ofResults : cycles.late) += cores * kPushCycles;
    cycles.late += cores * (kWriteCycles + kResetCycles);
  }
  if (plan.store) {
    cycles.ofResults += columns * kResultChannels * (kChainCycles + kPushCycles);
    cycles.late += columns * kResultChannels * kResetCycles;
  }
  // Moments leave in a phase of their own.
  if (plan.sweep.gathersMoments)
    cycles.late += columns * ((device::kCoreRows + kResultChannels) * kPushCycles + kShimTask);
  return cycles;
}

/// A shim's descriptor has three dimensions, and a strip needs its iteration. An odd row's planes
/// follow the even row's, so they share a dimension.
bool leavesIterationFree(const Window &window) {
  const int axes = 1 + (window.columnStep > 1) + (window.rows > 1) +
                   (window.planes * window.turns * window.rowParities > 1);
  return axes <= 3 && window.repeats == 1 && (!window.rereads || window.turns == 1);
}

bool allowsStrips(const SweepPlan &plan) {
  // Fetches that take turns iterate over their planes, and only the next row continues that.
  return plan.segments == 1 && (!plan.fetchesAlternate || plan.tiling.tileRows() == 1) &&
         (!plan.store || leavesIterationFree(*plan.store)) &&
         std::ranges::all_of(plan.fetches, leavesIterationFree, &Fetch::window);
}

} // namespace

double Estimate::cost() const {
  constexpr int64_t kFreeStrips = 4096;
  constexpr double kStripPrice = fromMicroseconds(1);
  return withDramPrice() - earlyCycles +
         kStripPrice * static_cast<double>(std::max<int64_t>(strips - kFreeStrips, 0));
}

void SweepCost::Traffic::add(const Window &window, Format format) {
  const auto moved = static_cast<double>(window.pixelsMoved() * pixelBytes(format));
  const int64_t runPixels = window.columnStep == 1 ? window.columns : 1;
  bytes += moved;
  portBytes += moved * portLoad(runPixels * pixelBytes(format), kFarApart);
}

SweepCost::SweepCost(const SweepPlan &plan)
    : plan_(plan), coreCycles_(plan.sweep.source->coreCycles(plan)) {
  for (const Fetch &fetch : plan.fetches)
    fetched_.add(fetch.window, fetch.format);
  if (plan.store && plan.sweep.store)
    stored_.add(*plan.store, *plan.sweep.store);
}

/// For one tile in each column.
double SweepCost::dramCycles(double columns, int64_t stripTiles) const {
  const double read = columns * fetched_.portBytes * static_cast<double>(plan_.segments) +
                      static_cast<double>(device::kCoreRows * plan_.weightBytes()) /
                          static_cast<double>(plan_.tilesPerWeightFetch(stripTiles));
  const double written = columns * stored_.portBytes;
  return std::max({std::max(read, written) / kDramOneWayBytesPerCycle,
                   (read + written) / kDramBothWaysBytesPerCycle,
                   std::max(fetched_.bytes, stored_.bytes) / kShimBytesPerCycle});
}

double SweepCost::stripCycles(double columns, int64_t stripTiles) const {
  const auto tiles = static_cast<double>(stripTiles);
  const double dram = tiles * dramCycles(columns, stripTiles);
  const double firmware =
      columns * (kShimTask * (plan_.store ? 2 : 1) +
                 2 * kWriteCycles * (static_cast<double>(plan_.fetches.size()) - 1));
  // What is not the bottleneck still counts a little: nothing overlaps perfectly.
  constexpr double kOverlapLoss = 0.05;
  // Reads and writes come in bursts, which the cycle model's port takes about a tenth longer for.
  constexpr double kBurstiness = 1.1;
  return std::max({tiles * coreCycles_, kBurstiness * dram, firmware}) +
         kOverlapLoss * (dram + firmware);
}

Estimate SweepCost::of(int64_t strips, int64_t stripTiles) const {
  const auto rounds = static_cast<double>(ceilDiv(strips, device::kColumns));
  const double columns = static_cast<double>(strips) / rounds;
  const double dram = dramCycles(columns, stripTiles);
  // Only the firmware's work on the cores hides the first fetch and the last store.
  const double firstAndLast = dram / static_cast<double>(plan_.tiling.resident ? 1 : plan_.passes);
  const SetUpCycles setUp = setUpCycles(plan_, std::min<int64_t>(strips, device::kColumns));
  const double toFirstResults = std::max(coreCycles_, dram / 2) / static_cast<double>(plan_.passes);
  const double early = setUp.early + std::max(setUp.ofResults - toFirstResults, 0.0);
  // Where the cores would wait for DRAM, fetching a pass during the set-up saves about half of its
  // wait. The other half is its store's.
  const double fetchedAhead = std::max(dram - coreCycles_, 0.0) / static_cast<double>(plan_.passes);
  return {early + std::max(setUp.late - fetchedAhead / 2, firstAndLast) +
              rounds * stripCycles(columns, stripTiles),
          rounds * static_cast<double>(stripTiles) * dram, strips, early};
}

Estimate estimate(const SweepPlan &plan) {
  const SweepCost cost(plan);
  Estimate best = cost.of(plan.tiles(), 1);
  const int64_t longest = allowsStrips(plan) ? device::kMaxIterations : 1;
  // Among many tiles, a few that are left over do not count.
  constexpr int64_t kManyTiles = 2048;
  for (int64_t tiles = 2; tiles <= std::min(longest, std::max(plan.tilesAcross, plan.tilesDown));
       ++tiles)
    if (plan.tilesAcross % tiles == 0 || plan.tilesDown % tiles == 0 ||
        (plan.tiles() >= kManyTiles && tiles % device::kColumns == 0))
      best =
          std::ranges::min(best, cost.of(ceilDiv(plan.tiles(), tiles), tiles), {}, &Estimate::cost);
  return best;
}

} // namespace npuvae::schedule
