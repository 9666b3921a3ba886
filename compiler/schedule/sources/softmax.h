#pragma once

#include "compiler/schedule/script_cycles.h"
#include "compiler/schedule/sources/pixelwise.h"

namespace npuvae::schedule {

/// The cycles of a softmax's kernels for one piece.
struct SoftmaxCycles {
  using enum core::Opcode;
  double exponentiate = callCycles<Exponentiate>(kAnyBuffer, kAnyBuffer, kOtherBuffer);
  double addTotals = callCycles<AddTotals>(kOtherBuffer, kAnyBuffer);
  double invertTotals = callCycles<InvertTotals>(kAnyBuffer, kOtherBuffer);
  double scalePixels = callCycles<ScalePixels>(kAnyBuffer, kOtherBuffer);

  static double raiseReferences(int64_t pieces, bool isFirst) {
    return callCycles<RaiseReferences>(kOtherBuffer, kAnyBuffer, pieces, isFirst ? 0 : kAnyBuffer,
                                       0);
  }
};

/// The softmax over each pixel's channels. It reads each tile twice: for the totals, and for the
/// result.
class Softmax final : public Pixelwise {
public:
  using Pixelwise::Pixelwise;

  struct Memory {
    /// One piece of scores to work in. Then each piece of the tile has a state and its factors.
    int64_t scores;
    int64_t states;
    int64_t factors;
    int64_t end;

    Memory(const Tiling &tiling, int64_t address)
        : scores(address), states(scores + core::kSumsPieceBytes),
          factors(states + tiling.pieces() * int64_t{sizeof(core::SoftmaxState)}),
          end(factors + tiling.pieces() * core::kSumsPieceBytes) {}
  };

  std::optional<CoreNeeds> plan(SweepPlan &plan) const override {
    Gather gather = plan.tileGather();
    gather.window.repeats = 2;
    CoreNeeds needs = planGather(plan, gather);
    needs.ownBytes = Memory(plan.tiling, 0).end;
    return needs;
  }

  double coreCycles(const SweepPlan &plan) const override {
    using enum core::Opcode;
    const SoftmaxCycles kernels;
    const double toBricks = callCycles<ToBricks>(kAnyBuffer);
    const double exponentiate = callCycles<Fill>(kAnyBuffer, core::kSumsPieceBytes, 0) +
                                static_cast<double>(inputParts) *
                                    (toBricks + callCycles<AddScores>(kAnyBuffer, kOtherBuffer)) +
                                kernels.exponentiate;
    // The scan goes through every plane of a chunk, and works out its address and its channels.
    const double scan = static_cast<double>(plan.tiling.planes) *
                            (exponentiate + SoftmaxCycles::raiseReferences(1, false) +
                             kernels.addTotals + 10 * kIndexCycles) +
                        kSlotCycles + 2 * kIndexCycles;
    const double result =
        kSlotCycles + exponentiate + toBricks + kernels.scalePixels + 2 * kIndexCycles;
    return tileCycles(plan, scan + result) +
           static_cast<double>(plan.tiling.pieces()) *
               (SoftmaxCycles::raiseReferences(1, true) + kernels.invertTotals);
  }

  std::strong_ordering operator<=>(const Softmax &) const = default;
};

} // namespace npuvae::schedule
