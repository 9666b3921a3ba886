#include "compiler/conversion/tile_to_array/sources/pixelwise.h"

namespace npuvae::lowering {

std::unique_ptr<SourceLowering> lowerSource(tile::LoadOp op, const schedule::SweepPlan &plan) {
  return std::make_unique<PixelwiseLowering>(op, plan);
}

} // namespace npuvae::lowering
