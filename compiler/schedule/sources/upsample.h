#pragma once

#include "compiler/schedule/script_cycles.h"
#include "compiler/schedule/sources/pixelwise.h"

namespace npuvae::schedule {

/// Reads a grid of half the height and width, and repeats each pixel both ways.
class Upsample final : public Pixelwise {
public:
  /// The kernel turns 8 pixels into two rows of 16.
  bool suits(const Sweep &sweep, const Tiling &tiling) const override {
    return Pixelwise::suits(sweep, tiling) && tiling.width == core::kPiecePixels / 2;
  }

  std::optional<CoreNeeds> plan(SweepPlan &plan) const override {
    Gather gather = plan.tileGather();
    gather.pieceBytes /= 4;
    gather.pitch /= 2;
    gather.window.rows = gather.window.rowsPerTile /= 2;
    gather.window.columns = gather.window.columnsPerTile /= 2;
    return planGather(plan, gather);
  }

  double coreCycles(const SweepPlan &plan) const override {
    return tileCycles(plan,
                      kSlotCycles + callCycles<core::Opcode::Upsample>(kAnyBuffer, kAnyBuffer));
  }

  std::strong_ordering operator<=>(const Upsample &) const = default;
};

} // namespace npuvae::schedule
