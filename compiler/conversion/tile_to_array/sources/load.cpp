#include "compiler/conversion/tile_to_array/sources/pixelwise.h"

namespace npuvae::lowering {
namespace {

class LoadLowering final : public PixelwiseLowering {
public:
  using PixelwiseLowering::PixelwiseLowering;

private:
  void writePiece(const TileScript &tile, const Index &piece, const Index &number,
                  const Index &pass) const override {
    copyNextPiece(tile, piece);
  }
};

} // namespace

std::unique_ptr<SourceLowering> lowerSource(tile::LoadOp op, const schedule::SweepPlan &plan) {
  return std::make_unique<LoadLowering>(op, plan);
}

} // namespace npuvae::lowering
