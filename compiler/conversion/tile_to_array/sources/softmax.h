#pragma once

#include "compiler/conversion/tile_to_array/tile_script.h"
#include "compiler/schedule/sources/softmax.h"
#include "support/bf16.h"

namespace npuvae::lowering {

/// Gives every pixel the lowest peak and a total of zero.
void startSoftmax(const TileScript &tile, const schedule::SoftmaxMemory &memory);

/// The most that a low part may add to a score, which is what the exponential can take. It is all
/// that rounding leaves of any score below 2,048.
constexpr int64_t kLowScoreBound = Bf16::from(4).bits;

} // namespace npuvae::lowering
