// The first rungs, written without the compiler so that each uses as little as it can.
#pragma once

#include "tools/doctor/ladder.h"

namespace npuvae::tool {

/// Each column takes a piece into its memtile and sends it back.
Rung makeDmaRung();
/// Each core copies its column's piece.
Rung makeCopyRung();
/// Each core encodes its column's piece as BFP16.
Rung makeConvertRung();

} // namespace npuvae::tool
