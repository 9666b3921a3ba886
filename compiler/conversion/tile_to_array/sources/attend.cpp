#include "compiler/schedule/sources/attend.h"
#include "compiler/conversion/tile_to_array/sources/product.h"
#include "compiler/conversion/tile_to_array/sources/softmax.h"

namespace npuvae::lowering {
namespace {

using namespace core;
using schedule::Attend;

class AttendLowering final : public ProductLowering {
public:
  using ProductLowering::ProductLowering;

  void coverWeights(Storage &storage) const override {
    storage.layoutOf(op().getKeys()).cover(plan().products * Attend::kKeyRows, 0);
    storage.layoutOf(op().getValues())
        .cover(plan().products * Attend::kKeyRows,
               source().valuePlanes(plan()) * plan().tiling.planes);
  }

  // For each step, a core gets all planes of the keys and then its own planes of the values.
  WeightTransfers weights(Storage &storage) const override {
    const int64_t segmentSteps = plan().products / plan().segments;
    const auto stepByStep = [&](mlir::Value tokens, int64_t plane, int64_t planeStep,
                                int64_t planes, int64_t parts) {
      const schedule::GridLayout &layout = storage.layoutOf(tokens);
      const int64_t stepBytes = Attend::kKeyRows * layout.rowBytes();
      Transfer transfer =
          piecesOf(tokens, 0, plane * parts,
                   {schedule::every(layout.planeBytes(), parts),
                    schedule::every(planeStep * parts * layout.planeBytes(), planes),
                    schedule::every(layout.rowBytes(), Attend::kKeyRows)},
                   storage);
      transfer.acrossTurns = {schedule::every(stepBytes, segmentSteps)};
      transfer.leg.perSegment = segmentSteps * stepBytes;
      return transfer;
    };
    WeightTransfers weights;
    for (int row = 0; row < device::kCoreRows; ++row)
      weights[row] = {stepByStep(op().getKeys(), 0, 1, plan().terms[0].planes(), 1),
                      stepByStep(op().getValues(), planeInPassOf(row), plan().tiling.planes,
                                 plan().passes, source().valueParts)};
    return weights;
  }

  // A core keeps all its planes of 32 queries as sums, and computes their scores itself.
  void writeTile(const TileScript &tile) const override {
    takeAllResultSlots(tile);
    startSoftmax(tile, memory_.state, kBiasBytes);
    tile.call(Opcode::StartSums, {plan().workAddress, plan().passes, memory_.zeros});
    tile.forEach(plan().products, [&](Index step) {
      const Index keys = source().keys - step * Attend::kStepKeys;
      tile.call(Opcode::StartSums, {memory_.scores, Attend::kKeyRows, memory_.zeros});
      addTerm(tile, 0, {.sums = memory_.scores, .outputs = Attend::kStepKeys});
      advanceSoftmax(tile, step, keys);
      addValues(tile, keys);
    });
    const int64_t factors = memory_.scores;
    tile.call(Opcode::InvertTotals, {factors, memory_.state});
    tile.forEach(plan().passes, [&](Index pass) {
      const Index piece = plan().workAddress + pass * kSumsPieceBytes;
      tile.call(Opcode::Narrow, {piece, piece});
      tile.call(Opcode::ScalePixels, {piece, factors});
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
  const Attend &source() const { return plan().sweep.source.get<Attend>(); }

  /// The rows of keys and values that fill up the last step or segment hold junk.
  bool hasJunk() const { return plan().products * Attend::kStepKeys > source().keys; }

  // The exponentials take the first half of the scores' place. Their blocks go to its end, and
  // those of their low parts before these.
  static constexpr int64_t kStepBlockBytes = Attend::kKeyRows * kPackedPieceBytes;
  int64_t highBlocks() const { return memory_.end - kStepBlockBytes; }
  int64_t lowBlocks() const { return highBlocks() - kStepBlockBytes; }

  /// Takes in one step's scores, and encodes their exponentials.
  void advanceSoftmax(const TileScript &tile, const Index &step, const Index &keys) const {
    const auto scoresOf = [&](int64_t row) { return memory_.scores + row * kSumsPieceBytes; };
    const auto bricksOf = [&](int64_t row) { return memory_.scores + row * kPieceBytes; };
    const auto rows = llvm::seq(Attend::kKeyRows);
    if (hasJunk())
      for (const int64_t row : rows)
        hideScores(tile, scoresOf(row), keys - row * kPiecePixels);
    raiseReferences(tile, step, memory_.state, memory_.scores, Attend::kKeyRows, plan().workAddress,
                    plan().passes);
    for (const int64_t row : rows)
      tile.call(Opcode::Exponentiate, {bricksOf(row), scoresOf(row), memory_.state});
    // The first row's low blocks fall on the last row's bricks, so that goes first.
    for (const int64_t row : llvm::reverse(rows)) {
      const int64_t bricks = bricksOf(row);
      tile.call(Opcode::AddTotals, {memory_.state, bricks});
      tile.call(Opcode::EncodeByBlock, {highBlocks() + row * kPackedPieceBytes, bricks});
      if (source().valueParts == 1)
        continue;
      tile.call(Opcode::ToBricks, {bricks});
      tile.call(Opcode::DropBlocks, {bricks, static_cast<int64_t>(Packing::Plain)});
      tile.call(Opcode::ToBricks, {bricks});
      tile.call(Opcode::EncodeByBlock, {lowBlocks() + row * kPackedPieceBytes, bricks});
    }
  }

  /// Adds one step's values to the sums, each times its key's exponential.
  void addValues(const TileScript &tile, const Index &keys) const {
    const int64_t planes = Attend::planesPerChunk(plan().tiling);
    const int64_t parts = source().valueParts;
    const auto multiply = [&](const Index &plane, const Index &blocks, const Index &values,
                              int64_t outputs) {
      constexpr int64_t kRowBytes = kPiecePixels * kBlockBytes;
      tile.call(Opcode::Multiply,
                {plan().workAddress + plane * kSumsPieceBytes, blocks, values, 1, kPiecePixels,
                 kRowBytes, Attend::kKeyRows * kPlaneBlocks, kRowBytes, 1, 1, outputs});
    };
    tile.forEach(source().valuePlanes(plan()) / planes, [&](Index chunk) {
      tile.with(Fifo::Weights, [&](Index values) {
        if (hasJunk())
          clearJunkRows(tile, values, keys);
        if (parts == 1)
          return multiply(chunk * planes, highBlocks(), values, planes * kPlaneChannels);
        tile.forEach(planes, [&](Index inChunk) {
          // The second of three parts meets the exponentials' low parts.
          const Index plane = chunk * planes + inChunk;
          multiply(plane / parts, highBlocks() + plane % parts % 2 * (lowBlocks() - highBlocks()),
                   values + inChunk * kStepBlockBytes, kPlaneChannels);
        });
      });
    });
  }

  /// Junk may be NaN, which an exponential of zero would not cancel.
  void clearJunkRows(const TileScript &tile, const Index &values, const Index &keys) const {
    tile.ifLess(keys, Attend::kStepKeys, [&] {
      tile.forEach(Attend::planesPerChunk(plan().tiling) * Attend::kKeyRows, [&](Index piece) {
        tile.ifLess(keys, piece % Attend::kKeyRows * kPiecePixels + 1, [&] {
          tile.call(Opcode::Fill, {values + piece * kPackedPieceBytes, kPackedPieceBytes, 0});
        });
      });
    });
  }

  Attend::Memory memory_{plan().ownAddress};
};

} // namespace

std::unique_ptr<SourceLowering> lowerSource(tile::AttendOp op, const schedule::SweepPlan &plan) {
  return std::make_unique<AttendLowering>(op, plan);
}

} // namespace npuvae::lowering
