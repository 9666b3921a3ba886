#pragma once

#include "compiler/schedule/cost.h"
#include "compiler/schedule/sources/pixelwise.h"

namespace npuvae::schedule {

/// Where a core keeps the state of a softmax.
struct SoftmaxMemory {
  /// Each piece of the tile has a BF16 piece of peaks and an fp32 piece of totals.
  int64_t peaks;
  int64_t totals;
  /// One BF16 piece to work in.
  int64_t spare;
  int64_t end;

  SoftmaxMemory(const Tiling &tiling, int64_t address)
      : peaks(address), totals(peaks + tiling.pieces() * core::kPieceBytes),
        spare(totals + tiling.pieces() * core::kSumsPieceBytes), end(spare + core::kPieceBytes) {}
};

/// The softmax over each pixel's channels. It reads each tile three times: for the peaks, for the
/// totals, and for the result.
class Softmax final : public Pixelwise {
public:
  std::optional<CoreNeeds> plan(SweepPlan &plan) const override {
    Gather gather = plan.tileGather();
    gather.window.repeats = 3;
    CoreNeeds needs = planGather(plan, gather);
    needs.ownBytes = SoftmaxMemory(plan.tiling, 0).end;
    return needs;
  }

  double coreCycles(const SweepPlan &plan) const override {
    constexpr double kScan = 3000;
    constexpr double kResult = 1800;
    return tileCycles(plan, static_cast<double>(plan.tiling.planes) * kScan + kResult +
                                2 * chunkCycles(plan, core::Fifo::Activations));
  }

  std::strong_ordering operator<=>(const Softmax &) const = default;
};

} // namespace npuvae::schedule
