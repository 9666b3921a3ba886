#include "compiler/schedule/sources/attend.h"
#include "compiler/conversion/tile_to_array/sources/product.h"
#include "compiler/conversion/tile_to_array/sources/softmax.h"

namespace npuvae::lowering {
namespace {

using namespace core;

class AttendLowering final : public ProductLowering {
public:
  using ProductLowering::ProductLowering;

  void coverWeights(Storage &storage) const override {
    storage.layoutOf(op().getKeys()).cover(plan().products, 0);
    storage.layoutOf(op().getValues())
        .cover(plan().products, source().valuePlanes(plan()) * plan().tiling.planes);
  }

  // For each row of keys, a core gets all planes of the keys and then its own planes of the values.
  WeightTransfers weights(Storage &storage) const override {
    const int64_t segmentRows = plan().products / plan().segments;
    const auto rowByRow = [&](mlir::Value tokens, int64_t plane, int64_t planeStep, int64_t planes,
                              int64_t parts) {
      const schedule::GridLayout &layout = storage.layoutOf(tokens);
      Transfer transfer =
          piecesOf(tokens, 0, plane * parts,
                   {schedule::every(layout.planeBytes(), parts),
                    schedule::every(planeStep * parts * layout.planeBytes(), planes)},
                   storage);
      transfer.acrossTurns = {schedule::every(layout.rowBytes(), segmentRows)};
      transfer.leg.perSegment = segmentRows * layout.rowBytes();
      return transfer;
    };
    WeightTransfers weights;
    for (int row = 0; row < device::kCoreRows; ++row)
      weights[row] = {rowByRow(op().getKeys(), 0, 1, plan().terms[0].planes(), 1),
                      rowByRow(op().getValues(), planeInPassOf(row), plan().tiling.planes,
                               plan().passes, source().valueParts)};
    return weights;
  }

  // A core keeps all its planes of 32 queries as sums, and computes their scores itself.
  void writeTile(const TileScript &tile) const override {
    takeAllResultSlots(tile);
    startSoftmax(tile, memory_);
    tile.call(Opcode::Fill, {plan().workAddress, plan().passes * kSumsPieceBytes, 0});
    tile.forEach(plan().products, [&](Index keyRow) {
      const Index keys = channelsFrom(keyRow, source().keys);
      tile.call(Opcode::Fill, {memory_.scores, kSumsPieceBytes, 0});
      addTerm(tile, 0, {.sums = memory_.scores, .outputs = kPlaneChannels});
      // The rows that fill up the last segment hold junk.
      tile.ifLess(0, keys, [&] { advanceSoftmax(tile, keys); });
      addValues(tile, keys);
    });
    tile.call(Opcode::InvertTotals, {memory_.totals});
    tile.forEach(plan().passes, [&](Index pass) {
      const Index piece = plan().workAddress + pass * kSumsPieceBytes;
      tile.call(Opcode::Narrow, {piece, piece});
      tile.call(Opcode::ScalePixels, {piece, memory_.totals});
      tile.finish(piece, 0, pass, 0);
    });
  }

  int64_t macs() const override {
    const schedule::Extent &extent = plan().sweep.extent;
    return extent.pixels * source().keys *
           (op().getKeys().getType().getChannels() + extent.channels);
  }

private:
  tile::AttendOp op() const { return llvm::cast<tile::AttendOp>(sweep().source()); }
  const schedule::Attend &source() const { return plan().sweep.source.get<schedule::Attend>(); }

  /// Narrowing frees the second half of the scores, and their encoded exponentials go there.
  int64_t encodedScores() const { return memory_.scores + kPieceBytes; }

  /// Takes in one row of scores: rescales what has been summed so far, and encodes the
  /// exponentials.
  void advanceSoftmax(const TileScript &tile, const Index &keys) const {
    const int64_t scores = memory_.scores;
    const int64_t peaks = memory_.peaks;
    const int64_t factors = memory_.spare;
    const int64_t lows = source().splitsScores ? memory_.lows : scores;
    if (source().splitsScores)
      tile.call(Opcode::NarrowLow, {lows, scores});
    tile.call(Opcode::Narrow, {scores, scores});
    tile.call(Opcode::Copy, {factors, peaks, kPieceBytes});
    tile.call(Opcode::RaisePeaks, {peaks, scores, keys});
    tile.call(Opcode::Exponentiate, {factors, factors, peaks, kPlaneChannels, factors, 0});
    tile.call(Opcode::Rescale, {memory_.totals, 1, factors});
    tile.call(Opcode::ToBricks, {factors});
    tile.call(Opcode::Rescale, {plan().workAddress, plan().passes, factors});
    tile.call(Opcode::Exponentiate,
              {scores, scores, peaks, keys, lows, source().splitsScores ? kLowScoreBound : 0});
    tile.call(Opcode::AddTotals, {memory_.totals, scores});
    if (source().valueParts > 1) {
      tile.call(Opcode::Copy, {memory_.lows, scores, kPieceBytes});
      tile.dropBlocks(memory_.lows, Packing::ByBlock, kAllPixels, kPlaneChannels);
      tile.encode(memory_.spare, memory_.lows, Packing::ByBlock, kAllPixels, kPlaneChannels);
    }
    tile.encode(encodedScores(), scores, Packing::ByBlock, kAllPixels, kPlaneChannels);
  }

  /// Adds one row of values to the sums, each times its key's exponential.
  void addValues(const TileScript &tile, const Index &keys) const {
    constexpr int64_t kRowBytes = kPiecePixels * kBlockBytes;
    const int64_t planesPerChunk = schedule::Attend::planesPerChunk(plan().tiling);
    const int64_t parts = source().valueParts;
    tile.forEach(source().valuePlanes(plan()) / planesPerChunk, [&](Index chunk) {
      const Index first = chunk * planesPerChunk;
      tile.with(Fifo::Weights, [&](Index values) {
        tile.ifLess(0, keys, [&] {
          tile.forEach(planesPerChunk, [&](Index plane) {
            // The second of three parts meets the exponentials' low parts, in the spare piece.
            const Index weights =
                encodedScores() + (first + plane) % parts % 2 * (memory_.spare - encodedScores());
            tile.call(Opcode::Multiply,
                      {plan().workAddress + (first + plane) / parts * kSumsPieceBytes, weights,
                       values + plane * kPackedPieceBytes, 1, kPiecePixels, kRowBytes, kPlaneBlocks,
                       kRowBytes, 1, 1, kPlaneChannels});
          });
        });
      });
    });
  }

  schedule::Attend::Memory memory_{plan().tiling, plan().ownAddress};
};

} // namespace

std::unique_ptr<SourceLowering> lowerSource(tile::AttendOp op, const schedule::SweepPlan &plan) {
  return std::make_unique<AttendLowering>(op, plan);
}

} // namespace npuvae::lowering
