#include "compiler/conversion/tile_to_array/sources/softmax.h"
#include "compiler/conversion/tile_to_array/sources/pixelwise.h"

namespace npuvae::lowering {
namespace {

using namespace core;

class SoftmaxLowering final : public PixelwiseLowering {
public:
  using PixelwiseLowering::PixelwiseLowering;

  void writeTile(const TileScript &tile) const override {
    const schedule::Tiling &tiling = plan().tiling;
    tile.forEach(tiling.pieces(), [&](Index number) { startSoftmax(tile, stateOf(number)); });
    // A softmax spans all planes, so each core reads the other cores' pieces of its pixels too.
    tile.forEach(plan().passes, [&](Index pass) {
      tile.forEach(tiling.pieces(), [&](Index number) {
        const Index state = stateOf(number);
        withChunks(tile, [&](llvm::ArrayRef<Index> chunks) {
          tile.forEach(tiling.planes, [&](Index inPass) {
            const Index plane = pass * tiling.planes + inPass;
            loadScores(tile, chunks, inPass * tiling.coresPerPlane() + tile.rowGroup);
            hideScores(tile, memory_.scores, channelsFrom(plane, inputChannels()));
            raiseReferences(tile, plane, state, memory_.scores, 1, plan().workAddress, 0);
            tile.call(Opcode::Exponentiate, {memory_.scores, memory_.scores, state});
            tile.call(Opcode::AddTotals, {state, memory_.scores});
          });
        });
      });
    });
    tile.forEach(tiling.pieces(), [&](Index number) {
      tile.call(Opcode::InvertTotals, {factorsOf(number), stateOf(number)});
    });
    PixelwiseLowering::writeTile(tile);
  }

private:
  void writePiece(const TileScript &tile, const Index &piece, const Index &number,
                  const Index &pass) const override {
    withChunks(tile, [&](llvm::ArrayRef<Index> chunks) { loadScores(tile, chunks, tile.coreRow); });
    tile.call(Opcode::Exponentiate, {piece, memory_.scores, stateOf(number)});
    tile.call(Opcode::ToBricks, {piece});
    tile.call(Opcode::ScalePixels, {piece, factorsOf(number)});
  }

  /// Gives the next chunk of scores, and that of their low parts if they have any.
  void withChunks(const TileScript &tile,
                  llvm::function_ref<void(llvm::ArrayRef<Index>)> use) const {
    tile.with(Fifo::Activations, [&](Index chunk) {
      if (plan().gather.parts == 1)
        use({chunk});
      else
        tile.with(Fifo::Activations, [&](Index lows) { use({chunk, lows}); });
    });
  }

  /// Adds up the parts of the piece that the chunks hold for this row of cores.
  void loadScores(const TileScript &tile, llvm::ArrayRef<Index> chunks, const Index &row) const {
    tile.call(Opcode::Fill, {memory_.scores, kSumsPieceBytes, 0});
    for (const Index &chunk : chunks) {
      const Index part = tile.pieceIn(chunk, row);
      tile.call(Opcode::ToBricks, {part});
      tile.call(Opcode::AddScores, {memory_.scores, part});
    }
  }

  bool leavesLowParts() const override { return false; }
  int64_t inputChannels() const { return tile::gridTypeOf(fetchedGrid(0)).getChannels(); }
  Index stateOf(const Index &number) const {
    return memory_.states + number * int64_t{sizeof(SoftmaxState)};
  }
  Index factorsOf(const Index &number) const { return memory_.factors + number * kSumsPieceBytes; }

  schedule::Softmax::Memory memory_{plan().tiling, plan().ownAddress};
};

} // namespace

void startSoftmax(const TileScript &tile, const Index &state, int64_t moreZeros) {
  constexpr int64_t kReferenceBytes = sizeof(SoftmaxState::references);
  constexpr int64_t kTotalBytes = sizeof(SoftmaxState::totals);
  tile.call(Opcode::Fill, {state, kReferenceBytes, kLowestScore});
  tile.call(Opcode::Fill, {state + kReferenceBytes, kTotalBytes + moreZeros, 0});
}

void hideScores(const TileScript &tile, const Index &scores, const Index &channels) {
  tile.ifLess(channels, kPlaneChannels, [&] { tile.call(Opcode::HideScores, {scores, channels}); });
}

void raiseReferences(const TileScript &tile, const Index &step, const Index &state, int64_t scores,
                     int64_t pieces, int64_t sums, int64_t sumPieces) {
  tile.ifLess(step, 1, [&] { tile.call(Opcode::RaiseReferences, {state, scores, pieces, 0, 0}); });
  tile.ifLess(0, step, [&] {
    tile.call(Opcode::RaiseReferences, {state, scores, pieces, sums, sumPieces});
  });
}

std::unique_ptr<SourceLowering> lowerSource(tile::SoftmaxOp op, const schedule::SweepPlan &plan) {
  return std::make_unique<SoftmaxLowering>(op, plan);
}

} // namespace npuvae::lowering
