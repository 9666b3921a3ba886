#pragma once

#include "compiler/schedule/script_cycles.h"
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

/// The cycles of a softmax's kernels for one piece.
struct SoftmaxCycles {
  using enum core::Opcode;
  double raisePeaks = callCycles<RaisePeaks>(kAnyBuffer, kAnyBuffer, core::kPlaneChannels);
  double exponentiate = callCycles<Exponentiate>(kAnyBuffer, kAnyBuffer, kAnyBuffer,
                                                 core::kPlaneChannels, kAnyBuffer, 0);
  double addTotals = callCycles<AddTotals>(kAnyBuffer, kAnyBuffer);
  double invertTotals = callCycles<InvertTotals>(kAnyBuffer);
  double scalePixels = callCycles<ScalePixels>(kAnyBuffer, kAnyBuffer);
};

/// The softmax over each pixel's channels. It reads each tile three times: for the peaks, for the
/// totals, and for the result.
class Softmax final : public Pixelwise {
public:
  using Pixelwise::Pixelwise;

  std::optional<CoreNeeds> plan(SweepPlan &plan) const override {
    Gather gather = plan.tileGather();
    gather.window.repeats = 3;
    CoreNeeds needs = planGather(plan, gather);
    needs.ownBytes = SoftmaxMemory(plan.tiling, 0).end;
    return needs;
  }

  double coreCycles(const SweepPlan &plan) const override {
    const SoftmaxCycles kernels;
    // Each scan goes through every plane of a chunk, and works out its address and its channels.
    const double scans =
        static_cast<double>(plan.tiling.planes) *
            (kernels.raisePeaks + kernels.exponentiate + kernels.addTotals + 6 * kIndexCycles) +
        2 * (kSlotCycles + 2 * kIndexCycles);
    const double result =
        kSlotCycles + kernels.exponentiate + kernels.scalePixels + 2 * kIndexCycles;
    return tileCycles(plan, scans + result) +
           static_cast<double>(plan.tiling.pieces()) * kernels.invertTotals;
  }

  std::strong_ordering operator<=>(const Softmax &) const = default;
};

} // namespace npuvae::schedule
