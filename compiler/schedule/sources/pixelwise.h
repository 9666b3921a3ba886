// What the sources that read BF16 have in common. One gather brings each core its pieces, and the
// only weights are a step's table.
#pragma once

#include "compiler/schedule/sweep_plan.h"

namespace npuvae::schedule {

class Pixelwise : public Source {
public:
  explicit Pixelwise(int64_t inputParts = 1) : inputParts(inputParts) {}

  std::vector<Tiling> tilingsLike(const Tiling &shape) const final { return {shape}; }
  bool suits(const Sweep &sweep, const Tiling &tiling) const override {
    return !tiling.keepsWeights;
  }
  std::optional<MemtileProgram> route(const SweepPlan &plan, int64_t stripTiles) const final;
  /// Unless a source says otherwise, it moves each piece that it fetches once.
  double coreCycles(const SweepPlan &plan) const override;

  std::strong_ordering operator<=>(const Pixelwise &) const = default;

  /// This is 2 if the input is split.
  int64_t inputParts;

protected:
  /// Plans this gather. With several `fetches`, each starts one plane after the one before, and a
  /// core gets a chunk from each in turn.
  CoreNeeds planGather(SweepPlan &plan, Gather gather, int64_t fetches = 1) const;

  /// The cycles of a tile, if the source works this long on each piece.
  static double tileCycles(const SweepPlan &plan, double sourceCycles);
};

} // namespace npuvae::schedule
