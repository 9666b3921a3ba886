// The steps of a running softmax, which attention shares.
#pragma once

#include "compiler/conversion/tile_to_array/tile_script.h"
#include "compiler/schedule/sources/softmax.h"

namespace npuvae::lowering {

/// Gives every pixel the lowest reference and a total of zero. Zeros go on for `moreZeros` bytes.
void startSoftmax(const TileScript &tile, const Index &state, int64_t moreZeros = 0);

/// Hides the scores beyond the real `channels`, if a piece has any such.
void hideScores(const TileScript &tile, const Index &scores, const Index &channels);

/// Raises the references for the scores of this step, and shrinks the sums of the earlier ones.
void raiseReferences(const TileScript &tile, const Index &step, const Index &state, int64_t scores,
                     int64_t pieces, int64_t sums, int64_t sumPieces);

} // namespace npuvae::lowering
