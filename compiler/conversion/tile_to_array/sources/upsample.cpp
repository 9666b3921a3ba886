#include "compiler/conversion/tile_to_array/sources/pixelwise.h"

namespace npuvae::lowering {
namespace {

class UpsampleLowering final : public PixelwiseLowering {
public:
  using PixelwiseLowering::PixelwiseLowering;

private:
  void writePiece(const TileScript &tile, const Index &piece, const Index &number,
                  const Index &pass) const override {
    tile.with(core::Fifo::Activations, [&](Index chunk) {
      tile.call(core::Opcode::Upsample, {piece, tile.ownPieceIn(chunk)});
    });
  }
};

} // namespace

std::unique_ptr<SourceLowering> lowerSource(tile::UpsampleOp op, const schedule::SweepPlan &plan) {
  return std::make_unique<UpsampleLowering>(op, plan);
}

} // namespace npuvae::lowering
