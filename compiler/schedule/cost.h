// A closed-form estimate of a sweep's time, quick enough to rank thousands of tilings for each
// layer. It is made of the cycle model's constants and counts. Published times come from the cycle
// model itself.
#pragma once

#include "compiler/schedule/sweep_plan.h"

namespace npuvae::schedule {

struct Estimate {
  /// The job's time.
  double cycles;
  /// For how long it keeps DRAM busy.
  double dramCycles;

  /// What tilings are ranked by. DRAM is shared with the CPU and the GPU, so among near equals the
  /// thriftier plan should win.
  double cost() const {
    constexpr double kDramPrice = 0.4;
    return cycles + kDramPrice * dramCycles;
  }
};

Estimate estimate(const SweepPlan &plan);

} // namespace npuvae::schedule
