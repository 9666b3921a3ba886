#pragma once

#include "ops/bfp16.h"

namespace npuvae::tile {

/// A 3x3 convolution of an image that was doubled by repeating pixels sees only 2x2 distinct ones.
/// Turns its weights [outputs][3][3][blocks] into the sums [4 corners][outputs][2][2][blocks].
std::vector<Bfp16Block> foldUpsampling(std::span<const Bfp16Block> weights, int64_t blocks);

} // namespace npuvae::tile
