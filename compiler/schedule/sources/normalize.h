#pragma once

#include "compiler/schedule/script_cycles.h"
#include "compiler/schedule/sources/pixelwise.h"

namespace npuvae::schedule {

/// Normalises each pixel's channels. A core keeps its pieces of all passes until it has their
/// pixels' moments, so the grid is read once.
class Normalize final : public Pixelwise {
public:
  explicit Normalize(bool centers) : centers(centers) {}

  struct Memory {
    /// Each piece of a pass has PixelMoments. The kept pieces are [pass][piece].
    int64_t moments;
    int64_t kept;
    int64_t end;

    Memory(const SweepPlan &plan, int64_t address)
        : moments(address),
          kept(moments + plan.tiling.pieces() * int64_t{sizeof(core::PixelMoments)}),
          end(kept + plan.passes * plan.tiling.pieces() * core::kPieceBytes) {}
  };

  std::optional<CoreNeeds> plan(SweepPlan &plan) const override {
    CoreNeeds needs = planGather(plan, plan.tileGather());
    needs.resultSlots = needs.workPieces = 2;
    needs.ownBytes = Memory(plan, 0).end;
    return needs;
  }

  double coreCycles(const SweepPlan &plan) const override {
    using enum core::Opcode;
    const auto pieces = static_cast<double>(plan.tiling.pieces());
    const double chunks = pieces * static_cast<double>(plan.passes);
    const double scan =
        kSlotCycles + 3 * kIndexCycles +
        static_cast<double>(plan.tiling.planes) *
            callCycles<AddPixelMoments>(kAnyBuffer, kAnyBuffer + core::kPieceBytes, kOtherBuffer);
    // Only the ring's two chunks can arrive while the core finishes the tile before.
    const double waiting = std::max(chunks - 2, 0.0) * chunkCycles(plan, core::Fifo::Activations);
    const double factors = callCycles<Fill>(kAnyBuffer, sizeof(core::PixelMoments), 0) +
                           callCycles<PixelFactors>(kAnyBuffer, 1, 0, centers) + 2 * kIndexCycles;
    const double result =
        2 * kIndexCycles + callCycles<NormalizePixels>(kOtherBuffer, kAnyBuffer, kAnyBuffer);
    return std::max(chunks * scan, waiting + scan) + pieces * factors + tileCycles(plan, result);
  }

  std::strong_ordering operator<=>(const Normalize &) const = default;

  bool centers;
};

} // namespace npuvae::schedule
