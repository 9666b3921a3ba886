#pragma once

#include "compiler/conversion/tile_to_array/tile_script.h"
#include "compiler/schedule/sources/softmax.h"

namespace npuvae::lowering {

/// Gives every pixel the lowest peak and a total of zero.
void startSoftmax(const TileScript &tile, const schedule::SoftmaxMemory &memory);

} // namespace npuvae::lowering
