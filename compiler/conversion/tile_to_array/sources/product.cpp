#include "compiler/conversion/tile_to_array/sources/product.h"

namespace npuvae::lowering {

using namespace core;

Transfer ProductLowering::piecesOf(mlir::Value tokens, int64_t row, int64_t plane,
                                   const schedule::Pattern &turn, Storage &storage) {
  const schedule::GridLayout &layout = storage.layoutOf(tokens);
  return {{.buffer = storage.bufferOf(tokens),
           .offset = row * layout.rowBytes() + plane * layout.planeBytes()},
          schedule::Pattern{schedule::contiguous(kPackedPieceBytes)} + turn};
}

void ProductLowering::takeAllResultSlots(const TileScript &tile) const {
  tile.forEach(plan().rings.ring(Fifo::Results).slots, [&](Index) { tile.take(Fifo::Results); });
}

void ProductLowering::addTerm(const TileScript &tile, size_t index,
                              const Summation &summation) const {
  const schedule::Tiling &tiling = plan().tiling;
  const schedule::Term &term = terms()[index];
  const schedule::TermPlan &input = plan().terms[index];
  const int64_t biasOffset = plan().rings.chunk(Fifo::Weights) - kBiasBytes;
  const int64_t unusedHalo = term.halo == 0 ? 0 : term.halo - term.tapRows / 2;
  const Index inChunk = tile.rowGroup * (tiling.rows * input.coreRowBytes) + summation.tapShift +
                        unusedHalo * (input.coreRowBytes + kBlockBytes);
  const int64_t chunkWeightBytes = input.chunkBlocks * term.weightBytesPerBlock();
  tile.forEach(input.blocks / input.weightBlocks, [&](Index weightChunk) {
    tile.with(Fifo::Weights, [&](Index weights) {
      if (summation.startsFromBias)
        tile.ifLess(weightChunk, 1, [&] {
          tile.call(Opcode::StartSums, {summation.sums, tiling.pieces(), weights + biasOffset});
        });
      tile.forEach(input.weightBlocks / input.chunkBlocks, [&](Index inWeights) {
        tile.with(Fifo::Activations, [&](Index chunk) {
          tile.call(Opcode::Multiply,
                    {summation.sums, chunk + inChunk, weights + inWeights * chunkWeightBytes,
                     tiling.rows, tiling.width, input.coreRowBytes, input.chunkBlocks,
                     input.coreBlockBytes, term.tapRows, term.tapColumns, summation.outputs});
        });
      });
    });
  });
}

void ProductLowering::finishSums(const TileScript &tile, const Index &pass) const {
  const int64_t slots = plan().rings.ring(Fifo::Results).slots;
  const int64_t pieces = plan().tiling.pieces();
  tile.forEach(pieces, [&](Index number) {
    const Index sums = plan().workAddress + number * kSumsPieceBytes;
    Index piece = sums;
    if (slots < pieces) {
      tile.ifLess(slots - 1, number, [&] { tile.take(Fifo::Results); });
      piece = plan().workAddress + number % slots * kSumsPieceBytes;
    }
    tile.ifHighPart([&] { tile.call(Opcode::Narrow, {piece, sums}); });
    tile.ifLowPart([&] { tile.call(Opcode::NarrowLow, {piece, sums}); });
    tile.finish(piece, number, pass, 0);
  });
}

} // namespace npuvae::lowering
