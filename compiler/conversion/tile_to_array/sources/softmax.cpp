#include "compiler/conversion/tile_to_array/sources/softmax.h"
#include "compiler/conversion/tile_to_array/sources/pixelwise.h"

namespace npuvae::lowering {
namespace {

using namespace core;

class SoftmaxLowering final : public PixelwiseLowering {
public:
  using PixelwiseLowering::PixelwiseLowering;

  void writeTile(const TileScript &tile) const override {
    startSoftmax(tile, memory_);
    scanAllPlanes(tile, [&](Index from, Index, Index number, Index channels) {
      tile.call(Opcode::RaisePeaks, {peaksOf(number), from, channels});
    });
    scanAllPlanes(tile, [&](Index from, Index lows, Index number, Index channels) {
      tile.call(Opcode::Exponentiate,
                {memory_.spare, from, peaksOf(number), channels, lows, lowsBound()});
      tile.call(Opcode::AddTotals, {totalsOf(number), memory_.spare});
    });
    tile.forEach(plan().tiling.pieces(),
                 [&](Index number) { tile.call(Opcode::InvertTotals, {totalsOf(number)}); });
    PixelwiseLowering::writeTile(tile);
  }

private:
  void writePiece(const TileScript &tile, const Index &piece, const Index &number,
                  const Index &pass) const override {
    withChunks(tile, [&](Index chunk, Index lows) {
      const Index from = tile.ownPieceIn(chunk);
      tile.call(Opcode::Exponentiate,
                {piece, from, peaksOf(number),
                 channelsFrom(tile.ownPlane(pass, plan().tiling.planes), inputChannels()),
                 tile.ownPieceIn(lows), lowsBound()});
      tile.call(Opcode::ScalePixels, {piece, totalsOf(number)});
    });
  }

  /// A softmax spans all planes, so each core reads the other cores' pieces of its pixels too.
  void scanAllPlanes(
      const TileScript &tile,
      llvm::function_ref<void(Index from, Index lows, Index number, Index channels)> use) const {
    const schedule::Tiling &tiling = plan().tiling;
    tile.forEach(plan().passes, [&](Index pass) {
      tile.forEach(tiling.pieces(), [&](Index number) {
        withChunks(tile, [&](Index chunk, Index lows) {
          tile.forEach(tiling.planes, [&](Index plane) {
            const Index row = plane * tiling.coresPerPlane() + tile.rowGroup;
            use(tile.pieceIn(chunk, row), tile.pieceIn(lows, row), number,
                channelsFrom(pass * tiling.planes + plane, inputChannels()));
          });
        });
      });
    });
  }

  /// Gives the next chunk of scores and that of their low parts. Without those, it gives the first
  /// twice.
  void withChunks(const TileScript &tile,
                  llvm::function_ref<void(Index chunk, Index lows)> use) const {
    tile.with(Fifo::Activations, [&](Index chunk) {
      if (plan().gather.parts == 1)
        use(chunk, chunk);
      else
        tile.with(Fifo::Activations, [&](Index lows) { use(chunk, lows); });
    });
  }

  bool leavesLowParts() const override { return false; }
  int64_t lowsBound() const { return plan().gather.parts == 1 ? 0 : kLowScoreBound; }
  int64_t inputChannels() const { return tile::gridTypeOf(fetchedGrid(0)).getChannels(); }
  Index peaksOf(const Index &number) const { return memory_.peaks + number * kPieceBytes; }
  Index totalsOf(const Index &number) const { return memory_.totals + number * kSumsPieceBytes; }

  schedule::SoftmaxMemory memory_{plan().tiling, plan().ownAddress};
};

} // namespace

void startSoftmax(const TileScript &tile, const schedule::SoftmaxMemory &memory) {
  // Both halves of this word are the most negative finite BF16 value.
  constexpr auto kLowestPair = static_cast<int32_t>(0xFF7FFF7F);
  tile.call(Opcode::Fill, {memory.peaks, memory.totals - memory.peaks, kLowestPair});
  tile.call(Opcode::Fill, {memory.totals, memory.spare - memory.totals, 0});
}

std::unique_ptr<SourceLowering> lowerSource(tile::SoftmaxOp op, const schedule::SweepPlan &plan) {
  return std::make_unique<SoftmaxLowering>(op, plan);
}

} // namespace npuvae::lowering
