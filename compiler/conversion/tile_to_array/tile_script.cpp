#include "compiler/conversion/tile_to_array/tile_script.h"
#include "compiler/conversion/tile_to_array/source_lowering.h"
#include "compiler/dialect/tile/step_kernels.h"

#include <llvm/ADT/TypeSwitch.h>

namespace npuvae::lowering {

using namespace core;

namespace {

Index planSliceOf(const Index &tile, const schedule::SweepPlan &plan) {
  return plan.slices > 1 ? tile / (plan.tilesDown * plan.tilesAcross) : 0;
}

} // namespace

TileScript::TileScript(const ScriptBuilder &script, tile::SweepOp sweep,
                       const schedule::SweepPlan &plan, const SourceLowering &source,
                       const Index &tile)
    : ScriptBuilder(script), rowGroup(coreRow % plan.tiling.coresPerPlane()),
      slice(planSliceOf(tile, plan) / countOf(plan.sweep.parts)),
      left(tile % plan.tilesAcross * plan.tiling.width - plan.sweep.border),
      top((tile / plan.tilesAcross - planSliceOf(tile, plan) * plan.tilesDown) *
              plan.tiling.tileRows() -
          plan.sweep.border),
      afterLowPart_(
          (planSliceOf(tile, plan) + (countOf(plan.sweep.parts) - lowIndexOf(plan.sweep.parts))) %
          countOf(plan.sweep.parts)),
      coreTop_(top + rowGroup * plan.tiling.rows),
      quarterBytes_(plan.rings.chunk(Fifo::Activations) / device::kCoreRows), sweep_(sweep),
      plan_(plan), source_(source) {}

Index TileScript::ownPlane(const Index &pass, int64_t planesPerPass) const {
  return pass * planesPerPass + coreRow / (device::kCoreRows / planesPerPass);
}

Index TileScript::pixelsInExtent(const Place &place) const {
  const auto [pixels, width, channels] = plan_.sweep.extent;
  return call(Opcode::Visible, {place.number, place.tileWidth, place.left, place.top, width,
                                pixels / width, pixels % width});
}

void TileScript::withTable(tile::SweepOp sweep, llvm::function_ref<void(Index)> use) const {
  if (sweep.table())
    with(Fifo::Weights, use);
  else
    use(0);
}

void TileScript::applySteps(tile::SweepOp sweep, const Index &piece, const Index &table) const {
  for (mlir::Operation &step : sweep.steps())
    llvm::TypeSwitch<mlir::Operation *>(&step)
        .Case([&](tile::AffineOp) { call(Opcode::Affine, {piece, table}); })
        .Case([&](tile::PointwiseOp each) {
          for (const auto &[kernel, rest] : tile::kernelCallsOf(each.function())) {
            llvm::SmallVector<Index> operands = {piece};
            operands.append(rest.begin(), rest.end());
            call(kernel, operands);
          }
        })
        .Case([&](tile::BinaryOp each) {
          with(Fifo::Activations, [&](Index chunk) {
            call(tile::kernelOf(each.function()), {piece, ownPieceIn(chunk)});
          });
        })
        .Default([](mlir::Operation *) { llvm::reportFatalInternalError("a step has no kernel"); });
}

void TileScript::encode(const Index &to, const Index &piece, Packing packing, const Index &visible,
                        const Index &channels) const {
  call(Opcode::Encode, {to, piece, static_cast<int64_t>(packing), visible, channels});
}

void TileScript::dropBlocks(const Index &piece, Packing packing, const Index &visible,
                            const Index &channels) const {
  call(Opcode::DropBlocks, {piece, static_cast<int64_t>(packing), visible, channels});
}

void TileScript::ifLowPart(llvm::function_ref<void()> body) const {
  if (plan_.sweep.parts != schedule::Parts::Whole)
    ifLess(afterLowPart_, 1, body);
}

void TileScript::ifHighPart(llvm::function_ref<void()> body) const {
  if (plan_.sweep.parts == schedule::Parts::Whole)
    body();
  else
    ifLess(0, afterLowPart_, body);
}

void TileScript::finish(const Index &piece, const Index &number, const Index &pass,
                        const Index &table, const std::optional<Index> &lows) const {
  const schedule::Sweep &sweep = plan_.sweep;
  tile::SweepOp op = sweep_;
  applySteps(op, piece, table);
  if (sweep.encodes() || sweep.gathersMoments) {
    const Index visible =
        source_.visiblePixels(*this, {number, plan_.tiling.width, left, coreTop_});
    if (sweep.gathersMoments)
      call(Opcode::GatherMoments, {plan_.momentsAddress + pass * kMomentsBytes, piece, visible});
    if (sweep.encodes()) {
      const Packing packing =
          sweep.store == schedule::Format::Bfp16Transposed ? Packing::Transposed : Packing::Plain;
      const Index channels = channelsFrom(ownPlane(pass, plan_.tiling.planes), op.getChannels());
      ifLowPart([&] {
        dropBlocks(piece, packing, visible, channels);
        if (lows)
          call(Opcode::AddPiece, {piece, *lows});
      });
      encode(piece, piece, packing, visible, channels);
    }
  }
  if (sweep.store)
    give(Fifo::Results);
}

void buildSweepScript(const ScriptBuilder &script, tile::SweepOp sweep,
                      const schedule::SweepPlan &plan, const SourceLowering &source,
                      const Phase &phase) {
  const int64_t stripTiles = plan.tiles() / phase.strips;
  const Index strips = phase.stripsOf(script.column);
  if (plan.sweep.gathersMoments)
    script.call(Opcode::Fill, {plan.momentsAddress, plan.passes * kMomentsBytes, 0});
  script.forEach(strips, [&](Index round) {
    const Index firstTile = (round * device::kColumns + script.column) * stripTiles;
    script.forEach(stripTiles, [&](Index tile) {
      source.writeTile(TileScript(script, sweep, plan, source, firstTile + tile));
    });
  });
  // A column with no strip in the last round still has to let the weights pass.
  if (phase.hasWeights())
    script.forEach((phase.rounds() - strips) * (stripTiles * plan.weightChunks),
                   [&](Index) { script.with(Fifo::Weights, [](Index) {}); });
}

} // namespace npuvae::lowering
