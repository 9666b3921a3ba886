// A closed-form estimate of a sweep's time, quick enough to rank thousands of tilings for each
// layer. It is made of the cycle model's constants and counts. Published times come from the cycle
// model itself.
#pragma once

#include "compiler/schedule/sweep_plan.h"

namespace npuvae::schedule {

struct Estimate {
  /// The job's time, if it is the first of its run.
  double cycles;
  /// For how long it keeps DRAM busy.
  double dramCycles;

  /// The shims' tasks come in so many groups, each with instructions of its own.
  int64_t strips = 0;
  /// The part of `cycles` that is set-up which an earlier job's lull can hide.
  double earlyCycles = 0;

  /// DRAM is shared with the CPU and the GPU, so among near equals the thriftier plan should win.
  /// Runs are cut by this figure too, which keeps them on the safe side.
  double withDramPrice() const {
    constexpr double kDramPrice = 0.4;
    return cycles + kDramPrice * dramCycles;
  }

  /// What tilings are ranked by. It leaves out the early set-up, and has a price for instructions
  /// once they take megabytes.
  double cost() const;
};

/// The estimate for any number of a plan's tiles, in strips of any length.
class SweepCost {
public:
  explicit SweepCost(const SweepPlan &plan);

  /// One phase of so many strips.
  Estimate of(int64_t strips, int64_t stripTiles) const;
  /// The time in which each of so many columns takes one strip.
  double stripCycles(double columns, int64_t stripTiles) const;

private:
  /// The bytes that one tile moves, and what they count for at the DRAM port.
  struct Traffic {
    double bytes = 0;
    double portBytes = 0;

    void add(const Window &window, Format format);
  };

  double dramCycles(double columns, int64_t stripTiles) const;

  const SweepPlan &plan_;
  double coreCycles_;
  Traffic fetched_;
  Traffic stored_;
};

/// All of the plan's tiles, in the strips that the lowering is likely to find.
Estimate estimate(const SweepPlan &plan);

} // namespace npuvae::schedule
