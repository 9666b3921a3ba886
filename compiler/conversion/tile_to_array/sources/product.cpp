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
  const int64_t rowStep = input.coreRowStep();
  const Index inChunk = tile.rowGroup * (tiling.rows * rowStep) + summation.tapShift +
                        (input.driftBytes + unusedHalo * (rowStep + kBlockBytes));
  const int64_t chunkWeightBytes = input.chunkBlocks * term.weightBytesPerBlock();
  const auto addWeightChunk = [&](const Index &number) {
    tile.with(Fifo::Weights, [&](Index weights) {
      if (summation.startsFromBias)
        tile.ifLess(number, 1, [&] {
          tile.call(Opcode::StartSums, {summation.sums, tiling.pieces(), weights + biasOffset});
        });
      tile.forEach(input.weightBlocks / input.chunkBlocks, [&](Index inWeights) {
        tile.with(Fifo::Activations, [&](Index chunk) {
          tile.call(Opcode::Multiply,
                    {summation.sums, chunk + inChunk, weights + inWeights * chunkWeightBytes,
                     tiling.rows, tiling.width, rowStep, input.chunkBlocks, input.coreBlockBytes,
                     term.tapRows, term.tapColumns, summation.outputs});
        });
      });
    });
  };
  const int64_t chunks = input.blocks / input.weightBlocks;
  if (!summation.startsFromBias || !unrolls())
    return tile.forEach(chunks, addWeightChunk);
  addWeightChunk(0);
  tile.forEach(chunks - 1, [&](Index) { addWeightChunk(1); });
}

void ProductLowering::finishSums(const TileScript &tile, const Index &pass) const {
  const int64_t slots = plan().rings.ring(Fifo::Results).slots;
  const int64_t pieces = plan().tiling.pieces();
  tile.forEach(pieces / slots, [&](Index round) {
    tile.forEach(slots, [&](Index slot) {
      tile.ifLess(0, round, [&] { tile.take(Fifo::Results); });
      const Index number = round * slots + slot;
      const Index piece = plan().workAddress + slot * kSumsPieceBytes;
      const Index sums = piece + round * (slots * kSumsPieceBytes);
      tile.ifHighPart([&] { tile.call(Opcode::Narrow, {piece, sums}); });
      tile.ifLowPart([&] {
        tile.call(Opcode::NarrowLow, {piece, sums});
        tile.call(Opcode::ToBricks, {piece});
      });
      tile.finish(piece, number, pass, 0);
    });
  });
}

} // namespace npuvae::lowering
