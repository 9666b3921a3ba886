#include "compiler/schedule/cost.h"

#include "device/timing.h"

#include <algorithm>

namespace npuvae::schedule {
namespace {

using namespace core;
using namespace timing;

/// A stride between rows that is as bad as any.
constexpr int64_t kFarApart = 4097;

// Cycles per piece, with the script's steps around each kernel, rounded from the cycle model.
constexpr double kCheapStep = 150;
constexpr double kExponential = 1090;
constexpr double kEncode = 600;
constexpr double kMoments = 600;
// Per call of the matrix kernel, per 16x16 sums that it loads and stores, and per tap of those.
constexpr double kMultiplyCall = 380;
constexpr double kMultiplySums = 75;
constexpr double kMultiplyTap = 5;

/// Setting up all cores and memtiles, and one shim task with its wait.
constexpr double kSetUp = fromMicroseconds(170);
constexpr double kShimTask = 2 * kWriteCycles + kPushCycles + kWaitCycles;

double streamed(int64_t bytes) {
  return static_cast<double>(bytes) / kStreamBytesPerCycle;
}

double cyclesOf(const Steps &steps) {
  return kCheapStep * static_cast<double>(steps.cheapSteps) +
         kMovePieceCycles * static_cast<double>(steps.addends) +
         kExponential * static_cast<double>(steps.exponentials);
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

double chunkCycles(const SweepPlan &plan, Fifo fifo) {
  return streamed(plan.rings.chunk(fifo));
}

double pieceCycles(const SweepPlan &plan, double sourceCycles, int64_t sourceChunks) {
  const Sweep &sweep = plan.sweep;
  return std::max({sourceCycles + cyclesOf(sweep.steps) + (sweep.gathersMoments ? kMoments : 0) +
                       (sweep.encodes() ? kEncode : 0),
                   chunkCycles(plan, Fifo::Activations) *
                       static_cast<double>(sourceChunks + sweep.steps.addends),
                   chunkCycles(plan, Fifo::Results)});
}

double stagedPieceCycles(const Steps &steps) {
  return cyclesOf(steps) + kEncode;
}

double multiplyCycles(const SweepPlan &plan, int64_t taps) {
  const int64_t halves = plan.sweep.extent.channels > kPlaneChannels / 2 ? 2 : 1;
  const auto sums = static_cast<double>(2 * halves * plan.tiling.pieces());
  const auto count = static_cast<double>(taps);
  return kMultiplyCall + sums * std::max(kMultiplySums + kMultiplyTap * count,
                                         4 * count * cyclesPerProductAt(kTunedGemmTeraflops));
}

double estimateCycles(const SweepPlan &plan) {
  const auto rounds = static_cast<double>(ceilDiv(plan.tiles(), device::kColumns));
  const double columns = static_cast<double>(plan.tiles()) / rounds;
  Traffic fetched;
  for (const Fetch &fetch : plan.fetches)
    fetched.add(fetch.window, fetch.format);
  Traffic stored;
  if (plan.store && plan.sweep.store)
    stored.add(*plan.store, *plan.sweep.store);

  const double read = columns * fetched.portBytes * static_cast<double>(plan.segments) +
                      static_cast<double>(device::kCoreRows * plan.weightBytes()) /
                          static_cast<double>(plan.tilesPerWeightFetch(plan.longestStrip()));
  const double written = columns * stored.portBytes;
  const double dram = std::max({std::max(read, written) / kDramOneWayBytesPerCycle,
                                (read + written) / kDramBothWaysBytesPerCycle,
                                std::max(fetched.bytes, stored.bytes) / kShimBytesPerCycle});
  const double firmware = columns * kShimTask * static_cast<double>(plan.fetches.size() + 1);
  const double slowest = std::max({plan.sweep.source->coreCycles(plan), dram, firmware});
  // What is not the bottleneck still counts a little: nothing overlaps perfectly.
  constexpr double kOverlapLoss = 0.05;
  // DRAM is shared with the CPU and the GPU, so among near equals the thriftier plan should win.
  constexpr double kDramPrice = 0.4;
  const double firstAndLast = dram / static_cast<double>(plan.tiling.resident ? 1 : plan.passes);
  return kSetUp + firstAndLast +
         rounds * (slowest + kOverlapLoss * (dram + firmware) + kDramPrice * dram);
}

} // namespace npuvae::schedule
