// What the sources that read one BF16 grid have in common.
#pragma once

#include "compiler/conversion/tile_to_array/source_lowering.h"

namespace npuvae::lowering {

class PixelwiseLowering : public SourceLowering {
public:
  using SourceLowering::SourceLowering;

  mlir::Value fetchedGrid(int64_t fetch) const final { return sweep().source()->getOperand(0); }
  int64_t macs() const final { return 0; }

  WeightTransfers weights(Storage &storage) const final {
    WeightTransfers weights;
    addTable(weights, sweep(), plan().gather, storage);
    return weights;
  }

  void writeTile(const TileScript &tile) const override {
    tile.forEach(plan().passes, [&](Index pass) {
      tile.withTable(sweep(), [&](Index table) {
        tile.forEach(plan().tiling.pieces(), [&](Index number) {
          const Index piece = plan().store ? tile.take(core::Fifo::Results) : plan().workAddress;
          writePiece(tile, piece, number, pass);
          if (leavesLowParts())
            tile.with(core::Fifo::Activations, [&](Index lows) {
              tile.finish(piece, number, pass, table, tile.ownPieceIn(lows));
            });
          else
            tile.finish(piece, number, pass, table);
        });
      });
    });
  }

protected:
  /// Takes a chunk from each of the source's fetches, and leaves BF16 at `piece`. Unless a source
  /// says otherwise, it copies its one piece.
  virtual void writePiece(const TileScript &tile, const Index &piece, const Index &number,
                          const Index &pass) const {
    tile.with(core::Fifo::Activations, [&](Index chunk) {
      tile.call(core::Opcode::Copy, {piece, tile.ownPieceIn(chunk), core::kPieceBytes});
    });
  }

  /// Whether writePiece leaves a chunk of low parts for the encoding to take in.
  virtual bool leavesLowParts() const { return plan().gather.parts > 1; }
};

} // namespace npuvae::lowering
