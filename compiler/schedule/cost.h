#pragma once

#include "compiler/schedule/sweep_plan.h"

namespace npuvae::schedule {

/// A closed-form estimate, quick enough to rank hundreds of tilings per layer. Published times
/// come from the simulator's cycle model instead.
double estimateCycles(const SweepPlan &plan);

} // namespace npuvae::schedule
