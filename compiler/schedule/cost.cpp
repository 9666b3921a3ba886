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
constexpr double kMovePiece = 300;
constexpr double kCheapStep = 150;
constexpr double kExponential = 1090;
constexpr double kEncode = 600;
constexpr double kMoments = 600;
constexpr double kRunningSoftmax = 4900;
constexpr double kSoftmaxScan = 3000;
constexpr double kSoftmaxResult = 1800;
constexpr double kRescalePiece = 150;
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
         kMovePiece * static_cast<double>(steps.addends) +
         kExponential * static_cast<double>(steps.exponentials);
}

class Estimator {
public:
  explicit Estimator(const SweepPlan &plan)
      : plan_(plan), sweep_(plan.sweep), chunk_(streamed(plan.rings.chunk(Fifo::Activations))),
        weightChunk_(streamed(plan.rings.chunk(Fifo::Weights))) {}

  double total() const {
    const auto rounds = static_cast<double>(ceilDiv(plan_.tiles(), device::kColumns));
    const double columns = static_cast<double>(plan_.tiles()) / rounds;
    double fetched = 0;
    double fetchedAsRuns = 0;
    for (size_t index = 0; index < plan_.fetches.size(); ++index) {
      const bool encoded = index < plan_.terms.size() && !plan_.terms[index].staged;
      addTraffic(plan_.fetches[index], encoded ? Format::Bfp16 : Format::Bf16, fetched,
                 fetchedAsRuns);
    }
    double stored = 0;
    double storedAsRuns = 0;
    if (plan_.store && sweep_.store)
      addTraffic(*plan_.store, *sweep_.store, stored, storedAsRuns);

    const double read = columns * fetchedAsRuns * static_cast<double>(plan_.stages) +
                        static_cast<double>(device::kCoreRows * plan_.weightBytes()) /
                            static_cast<double>(plan_.tilesPerWeightFetch(plan_.longestStrip()));
    const double written = columns * storedAsRuns;
    const double dram = std::max({std::max(read, written) / kDramOneWayBytesPerCycle,
                                  (read + written) / kDramBothWaysBytesPerCycle,
                                  std::max(fetched, stored) / kShimBytesPerCycle});
    const double firmware = columns * kShimTask * static_cast<double>(plan_.fetches.size() + 1);
    const double slowest = std::max({onCore(), dram, firmware});
    // What is not the bottleneck still counts a little: nothing overlaps perfectly.
    constexpr double kOverlapLoss = 0.05;
    // DRAM is shared with the CPU and the GPU, so among near equals the thriftier plan should win.
    constexpr double kDramPrice = 0.4;
    const double firstAndLast =
        dram / static_cast<double>(plan_.tiling.resident ? 1 : plan_.passes);
    return kSetUp + firstAndLast +
           rounds * (slowest + kOverlapLoss * (dram + firmware) + kDramPrice * dram);
  }

private:
  static void addTraffic(const Window &window, Format format, double &bytes, double &asRuns) {
    const auto moved = static_cast<double>(window.pixelsMoved() * pixelBytes(format));
    const int64_t runPixels = window.columnStep == 1 ? window.columns : 1;
    bytes += moved;
    asRuns += moved * portLoad(runPixels * pixelBytes(format), kFarApart);
  }

  double multiply(int64_t taps) const {
    const int64_t halves = sweep_.extent.channels > kPlaneChannels / 2 ? 2 : 1;
    const auto sums = static_cast<double>(2 * halves * plan_.tiling.pieces());
    const auto count = static_cast<double>(taps);
    return kMultiplyCall + sums * std::max(kMultiplySums + kMultiplyTap * count,
                                           4 * count * cyclesPerProductAt(kTunedGemmTeraflops));
  }

  double perProduct(const Term &term, const TermPlan &input) const {
    const double weights = weightChunk_ * static_cast<double>(input.chunkBlocks) /
                           static_cast<double>(input.weightBlocks);
    const int64_t chunks = input.blocks / input.chunkBlocks;
    return static_cast<double>(chunks) *
           std::max({multiply(input.chunkBlocks * term.taps()), chunk_, weights});
  }

  double sourcePerPiece() const {
    if (sweep_.source != Source::Softmax)
      return kMovePiece * static_cast<double>(sweep_.sourceGrids());
    const auto planes = static_cast<double>(plan_.tiling.planes);
    return planes * kSoftmaxScan + kSoftmaxResult + 2 * chunk_;
  }

  double onCore() const {
    const int64_t chunksPerPiece =
        sweep_.steps.addends + (sweep_.isProduct() ? 0 : sweep_.sourceGrids());
    const double perPiece = std::max(
        {sourcePerPiece() + cyclesOf(sweep_.steps) + (sweep_.gathersMoments ? kMoments : 0) +
             (sweep_.store && sweep_.store != Format::Bf16 ? kEncode : 0),
         chunk_ * static_cast<double>(chunksPerPiece), streamed(plan_.rings.chunk(Fifo::Results))});
    double cycles =
        perPiece * static_cast<double>(plan_.passes * plan_.phases() * plan_.tiling.pieces());

    const auto products = static_cast<double>(plan_.products);
    for (size_t index = 0; index < plan_.terms.size(); ++index) {
      const Term &term = sweep_.terms[index];
      const TermPlan &input = plan_.terms[index];
      cycles += products * perProduct(term, input);
      if (term.staged && input.staged)
        cycles +=
            2 * chunk_ + static_cast<double>(input.staged->passes * input.staged->unitPieces) *
                             std::max(chunk_, cyclesOf(*term.staged) + kEncode);
    }
    if (sweep_.source == Source::Attend)
      cycles += products * (kRunningSoftmax + static_cast<double>(plan_.passes) *
                                                  (multiply(kPlaneBlocks) + kRescalePiece));
    return cycles;
  }

  const SweepPlan &plan_;
  const Sweep &sweep_;
  double chunk_;
  double weightChunk_;
};

} // namespace

double estimateCycles(const SweepPlan &plan) {
  return Estimator(plan).total();
}

} // namespace npuvae::schedule
