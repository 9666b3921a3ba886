#pragma once

#include "compiler/dialect/tile/tile.h"
#include "device/core_abi.h"

namespace npuvae::tile {

/// The kernel sets that can run the sweep, with the sweeps that are nested in it.
core::KernelSets setsThatRun(SweepOp sweep);

} // namespace npuvae::tile
