#include "compiler/schedule/sources/spread.h"
#include "compiler/conversion/tile_to_array/sources/pixelwise.h"

namespace npuvae::lowering {
namespace {

using namespace core;

class SpreadLowering final : public PixelwiseLowering {
public:
  using PixelwiseLowering::PixelwiseLowering;

private:
  void writePiece(const TileScript &tile, const Index &piece, const Index &number,
                  const Index &pass) const override {
    PixelwiseLowering::writePiece(tile, piece, number, pass);
    if (schedule::Spread::straddlesPlanes(plan().sweep))
      tile.with(Fifo::Activations, [&](Index chunk) {
        tile.call(Opcode::ShiftChannels,
                  {piece, tile.ownPieceIn(chunk),
                   tile.slice * plan().sweep.extent.channels % kPlaneChannels});
      });
  }
};

} // namespace

std::unique_ptr<SourceLowering> lowerSource(tile::SpreadOp op, const schedule::SweepPlan &plan) {
  return std::make_unique<SpreadLowering>(op, plan);
}

} // namespace npuvae::lowering
