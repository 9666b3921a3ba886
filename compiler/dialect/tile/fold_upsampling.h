#pragma once

#include "ops/op_list.h"

namespace npuvae::tile {

/// A 3x3 convolution of an image that was doubled by repeating pixels sees only 2x2 distinct ones.
/// Turns its weights [outputs][3][3][blocks] into the sums [4 corners][outputs][2][2][blocks].
/// The sums take in every part of the weights, and are rounded to one part, or two if they stay
/// split.
std::vector<Bfp16Block> foldUpsampling(const ops::Tensor &weights, bool staysSplit);

} // namespace npuvae::tile
