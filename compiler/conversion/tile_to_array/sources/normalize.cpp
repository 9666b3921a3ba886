#include "compiler/schedule/sources/normalize.h"
#include "compiler/conversion/tile_to_array/sources/pixelwise.h"

namespace npuvae::lowering {
namespace {

using namespace core;

class NormalizeLowering final : public PixelwiseLowering {
public:
  using PixelwiseLowering::PixelwiseLowering;

  void writeTile(const TileScript &tile) const override {
    auto op = llvm::cast<tile::NormalizeOp>(sweep().source());
    const int64_t channels = op.getInput().getType().getChannels();
    const schedule::Tiling &tiling = plan().tiling;
    tile.call(Opcode::Fill, {memory_.moments, memory_.kept - memory_.moments, 0});
    tile.forEach(plan().passes, [&](Index pass) {
      tile.forEach(tiling.pieces(), [&](Index number) {
        tile.with(Fifo::Activations, [&](Index chunk) {
          // The moments span all planes, so a core reads the other cores' pieces of its pixels too.
          for (int64_t ahead = 0; ahead < tiling.planes; ++ahead) {
            const Index row = (tile.coreRow + ahead * tiling.coresPerPlane()) % device::kCoreRows;
            const Index piece = tile.pieceIn(chunk, row);
            const Index plane = pass * tiling.planes + row / tiling.coresPerPlane();
            tile.mask(piece, kAllPixels,
                      realChannelsOf(plane, plan().passes * tiling.planes, channels));
            tile.call(Opcode::AddPixelMoments,
                      {momentsOf(number), ahead == 0 ? keptPiece(pass, number) : piece, piece});
          }
        });
      });
    });
    const auto epsilon = std::bit_cast<int32_t>(op.getEpsilon().convertToFloat());
    const auto share = std::bit_cast<int32_t>(1 / static_cast<float>(channels));
    tile.forEach(tiling.pieces(), [&](Index number) {
      tile.call(Opcode::PixelFactors, {momentsOf(number), share, epsilon, op.getCenters() ? 1 : 0});
    });
    PixelwiseLowering::writeTile(tile);
  }

private:
  void writePiece(const TileScript &tile, const Index &piece, const Index &number,
                  const Index &pass) const override {
    tile.call(Opcode::NormalizePixels, {piece, keptPiece(pass, number), momentsOf(number)});
  }

  Index momentsOf(const Index &number) const {
    return memory_.moments + number * int64_t{sizeof(PixelMoments)};
  }

  Index keptPiece(const Index &pass, const Index &number) const {
    return memory_.kept + pass * (plan().tiling.pieces() * kPieceBytes) + number * kPieceBytes;
  }

  schedule::Normalize::Memory memory_{plan(), plan().ownAddress};
};

} // namespace

std::unique_ptr<SourceLowering> lowerSource(tile::NormalizeOp op, const schedule::SweepPlan &plan) {
  return std::make_unique<NormalizeLowering>(op, plan);
}

} // namespace npuvae::lowering
