#include "compiler/schedule/sources/multiply.h"
#include "compiler/conversion/tile_to_array/sources/product.h"

namespace npuvae::lowering {
namespace {

using namespace core;

class MultiplyLowering final : public ProductLowering {
public:
  using ProductLowering::ProductLowering;

  // The outputs are the other grid's rows of tokens, or its planes if it is transposed.
  void coverWeights(Storage &storage) const override {
    const int64_t outputs = plan().passes * plan().tiling.planes;
    const bool transposed = source().otherIsTransposed;
    storage.layoutOf(op().getOther())
        .cover(transposed ? 0 : outputs, transposed ? outputs * rowParts() : 0);
  }

  WeightTransfers weights(Storage &storage) const override {
    const mlir::Value other = op().getOther();
    const schedule::GridLayout &layout = storage.layoutOf(other);
    const bool transposed = source().otherIsTransposed;
    const int64_t summedStep = transposed ? layout.rowBytes() : layout.planeBytes();
    const int64_t outputStep = transposed ? rowParts() * layout.planeBytes() : layout.rowBytes();
    const schedule::Pattern turn = {
        schedule::every(layout.planeBytes(), rowParts()),
        schedule::every(summedStep, plan().terms[0].planes() / rowParts()),
        schedule::every(plan().tiling.planes * outputStep, plan().passes)};
    WeightTransfers weights;
    for (int row = 0; row < device::kCoreRows; ++row) {
      const int64_t first = planeInPassOf(row);
      weights[row] = {piecesOf(other, transposed ? 0 : first, transposed ? first * rowParts() : 0,
                               turn, storage)};
    }
    return weights;
  }

  void writeTile(const TileScript &tile) const override {
    tile.forEach(plan().passes, [&](Index pass) {
      takeAllResultSlots(tile);
      tile.call(Opcode::Fill, {plan().workAddress, plan().tiling.pieces() * kSumsPieceBytes, 0});
      addTerm(tile, 0, {.sums = plan().workAddress, .outputs = resultOutputs(plan().sweep)});
      finishSums(tile, pass);
    });
  }

  int64_t macs() const override {
    const schedule::Extent other = tile::gridTypeOf(op().getOther()).extent();
    return plan().sweep.extent.pixels * other.pixels * other.channels;
  }

private:
  /// The parts that lie side by side in each row that the sum runs over.
  int64_t rowParts() const {
    return source().otherIsTransposed ? countOf(tile::gridTypeOf(op().getOther()).parts()) : 1;
  }

  tile::MultiplyOp op() const { return llvm::cast<tile::MultiplyOp>(sweep().source()); }
  const schedule::Multiply &source() const { return plan().sweep.source.get<schedule::Multiply>(); }
};

} // namespace

std::unique_ptr<SourceLowering> lowerSource(tile::MultiplyOp op, const schedule::SweepPlan &plan) {
  return std::make_unique<MultiplyLowering>(op, plan);
}

} // namespace npuvae::lowering
