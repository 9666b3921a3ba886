#include "compiler/conversion/tile_to_array/source_lowering.h"

namespace npuvae::lowering {
namespace {

template <typename... Ops>
std::unique_ptr<SourceLowering> lowerAsOneOf(mlir::Operation *op, const schedule::SweepPlan &plan) {
  std::unique_ptr<SourceLowering> lowering;
  const auto lowerAs = [&]<typename Op>(Op source) {
    if constexpr (Op::template hasTrait<tile::SourceOpInterface::Trait>())
      if (source)
        lowering = lowerSource(source, plan);
  };
  (lowerAs(llvm::dyn_cast<Ops>(op)), ...);
  return lowering;
}

} // namespace

std::unique_ptr<SourceLowering> lowerSourceOf(tile::SweepOp sweep,
                                              const schedule::SweepPlan &plan) {
  return lowerAsOneOf<
#define GET_OP_LIST
#include "compiler/dialect/tile/tile.op-defs.inc"
      >(sweep.source(), plan);
}

void SourceLowering::addTable(WeightTransfers &weights, tile::SweepOp owner,
                              const schedule::Gather &gather, Storage &storage) const {
  if (!owner.table())
    return;
  // A table fills only the start of its chunk, so the last chunk reaches beyond the tables.
  constexpr int64_t kTableBytes = sizeof(core::AffineTable);
  const int64_t chunk = plan_.rings.chunk(core::Fifo::Weights);
  const mlir::Value buffer = storage.bufferOf(
      owner.table(), (gather.passes * gather.planesPerPass - 1) * kTableBytes + chunk);
  for (int row = 0; row < device::kCoreRows; ++row)
    weights[row].push_back(
        {{.buffer = buffer, .offset = row / gather.coresPerPlane() * kTableBytes},
         {schedule::contiguous(chunk),
          schedule::every(gather.planesPerPass * kTableBytes, gather.passes)}});
}

} // namespace npuvae::lowering
