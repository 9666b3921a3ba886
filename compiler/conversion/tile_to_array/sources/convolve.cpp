#include "compiler/schedule/sources/convolve.h"
#include "compiler/conversion/tile_to_array/sources/product.h"

namespace npuvae::lowering {
namespace {

using namespace core;

class ConvolveLowering final : public ProductLowering {
public:
  using ProductLowering::ProductLowering;

  mlir::Value fetchedGrid(int64_t fetch) const override {
    const mlir::Value input = op().getInputs()[fetch];
    tile::SweepOp staged = tile::stagingOf(input);
    return staged ? staged.source()->getOperand(0) : input;
  }

  WeightTransfers weights(Storage &storage) const override {
    array::BufferOp buffer = storage.weightsOf(op(), plan());
    WeightTransfers weights;
    for (const auto [input, term] : llvm::zip_equal(op().getInputs(), plan().terms))
      if (term.staged)
        addTable(weights, tile::stagingOf(input), *term.staged, storage);
    const int64_t rowBytes = static_cast<int64_t>(buffer.getBytes()) / plan().tiling.planes;
    for (int row = 0; row < device::kCoreRows; ++row)
      weights[row].push_back({{.buffer = buffer, .offset = planeInPassOf(row) * rowBytes},
                              {schedule::contiguous(rowBytes)}});
    return weights;
  }

  void writeTile(const TileScript &tile) const override {
    for (const auto [input, term, planned] :
         llvm::zip_equal(op().getInputs(), terms(), plan().terms))
      if (planned.staged)
        stage(tile, tile::stagingOf(input), *planned.staged, planned.planes(), term.halo);
    // The store takes all even rows before the odd ones, and packWeights follows this order.
    const int64_t parities = source().doubles ? 2 : 1;
    tile.forEach(parities, [&](Index oddRow) {
      tile.forEach(plan().passes, [&](Index pass) {
        tile.forEach(parities, [&](Index oddColumn) {
          const Index tapShift = oddRow * plan().terms[0].coreRowStep() + oddColumn * kBlockBytes;
          takeAllResultSlots(tile);
          for (size_t term = 0; term < terms().size(); ++term)
            addTerm(tile, term,
                    {.sums = plan().workAddress,
                     .outputs = resultOutputs(plan().sweep),
                     .tapShift = tapShift,
                     .startsFromBias = term == 0});
          finishSums(tile, pass);
        });
      });
    });
  }

  int64_t macs() const override {
    return plan().sweep.extent.pixels * source().corners() *
           static_cast<int64_t>(sweep().getChannels()) * op().productsPerValue();
  }

private:
  tile::ConvolveOp op() const { return llvm::cast<tile::ConvolveOp>(sweep().source()); }
  const schedule::Convolve &source() const { return plan().sweep.source.get<schedule::Convolve>(); }

  /// Encodes this core's unit of an input tile, working in the slots that it arrives in. The mask
  /// makes the padding zero after the steps.
  void stage(const TileScript &tile, tile::SweepOp staged, const schedule::Gather &gather,
             int64_t planes, int64_t halo) const {
    const int64_t perSlot = schedule::stagedPiecesPerSlot(plan().sweep);
    const Index left = tile.left - halo;
    const Index top = tile.top - halo;
    const Index firstPiece = tile.coreRow % gather.coresPerPlane() * gather.unitPieces;
    const auto channels = static_cast<int64_t>(staged.getChannels());
    // A long script has no room for telling the inner tiles apart.
    const Index needsMask =
        unrolls() && channels >= planes * kPlaneChannels ? tile.reachesOutside(halo) : 1;
    const int64_t slots = schedule::stagedSlots(plan().sweep, gather);
    const auto stagePiece = [&](const Index &to, const Index &number, const Index &pass,
                                const Index &table) {
      tile.with(Fifo::Activations, [&](Index chunk) {
        const Index piece = tile.ownPieceIn(chunk);
        tile.applySteps(staged, piece, table);
        tile.ifLess(0, needsMask, [&] {
          tile.mask(piece, tile.pixelsInExtent({firstPiece + number, gather.pitch, left, top}),
                    realChannelsOf(tile.ownPlane(pass, gather.planesPerPass), planes, channels));
        });
        tile.call(Opcode::Encode, {to, piece, static_cast<int64_t>(Packing::Plain), 0});
      });
    };
    tile.forEach(gather.passes, [&](Index pass) {
      tile.withTable(staged, [&](Index table) {
        tile.forEach(slots, [&](Index slotNumber) {
          tile.with(Fifo::Results, [&](Index slot) {
            const auto fill = [&](Index inSlot) {
              const auto body = [&] {
                stagePiece(slot + inSlot * kPackedPieceBytes, slotNumber * perSlot + inSlot, pass,
                           table);
              };
              if (inSlot.is(0) || slots * perSlot == gather.unitPieces)
                body();
              else
                tile.ifLess(slotNumber, slots - inSlot, body);
            };
            if (unrolls())
              llvm::for_each(llvm::seq(perSlot), fill);
            else
              tile.forEach(perSlot, fill);
          });
        });
      });
    });
  }
};

} // namespace

std::unique_ptr<SourceLowering> lowerSource(tile::ConvolveOp op, const schedule::SweepPlan &plan) {
  return std::make_unique<ConvolveLowering>(op, plan);
}

} // namespace npuvae::lowering
