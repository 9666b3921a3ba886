#pragma once

#include "compiler/conversion/tile_to_array/phase.h"
#include "compiler/dialect/tile/tile.h"

namespace npuvae::lowering {

/// What a core does during a sweep's phase. It takes chunks in the order in which
/// schedule::routeSweep sends them, and weights in the order of packWeights.
void buildSweepScript(const ScriptBuilder &script, tile::SweepOp sweep,
                      const schedule::SweepPlan &plan, const Phase &phase);

} // namespace npuvae::lowering
