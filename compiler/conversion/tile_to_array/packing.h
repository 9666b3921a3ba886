// Constants in the order in which the cores receive them.
#pragma once

#include "compiler/dialect/tile/tile.h"
#include "compiler/schedule/sweep_plan.h"
#include "support/bytes.h"

namespace npuvae::lowering {

/// For each plane of a pass, the chunks that a row of cores takes for one tile. A chunk
/// starts with [block][tap][32 outputs] and ends with the bias.
Bytes packWeights(tile::ConvolveOp convolve, const schedule::SweepPlan &plan);

/// All that packWeights depends on: the constants' bytes by their addresses, and some numbers.
using PackingKey = std::pair<std::vector<const void *>, std::vector<int64_t>>;
PackingKey packingKeyOf(tile::ConvolveOp convolve, const schedule::SweepPlan &plan);

/// A core::AffineTable per plane.
Bytes packTable(tile::TableOp table);

/// Zeros lie where the layout reaches beyond the grid.
Bytes packGrid(tile::ConstantGridOp grid, const schedule::GridLayout &layout);

/// A core::NormWeights per plane, as far apart as the moments that they follow on the stream.
Bytes packNormWeights(tile::NormTableOp norm);

} // namespace npuvae::lowering
