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
      slice(planSliceOf(tile, plan) / countOf(plan.sweep.parts)), across(tile % plan.tilesAcross),
      down(tile / plan.tilesAcross - planSliceOf(tile, plan) * plan.tilesDown),
      left(across * plan.tiling.width - plan.sweep.border),
      top(down * plan.tiling.tileRows() - plan.sweep.border),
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
        .Case([&](tile::AffineOp affine) {
          call(tile::isDoneByNextStep(affine) ? Opcode::Silu : Opcode::Affine, {piece, table});
        })
        .Case([&](tile::PointwiseOp each) {
          if (auto affine = each.getInput().getDefiningOp<tile::AffineOp>();
              affine && tile::isDoneByNextStep(affine))
            return;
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

void TileScript::mask(const Index &piece, const Index &visible, const Index &realChannels) const {
  if (!visible.is(kAllPixels) || !realChannels.is(kPlaneChannels))
    call(Opcode::Mask, {piece, visible, realChannels});
}

Index TileScript::reachesOutside(int64_t halo) const {
  const auto [rows, columns] = plan_.innerTiles(halo);
  if (rows.count == 0 || columns.count == 0)
    return 1;
  // Counted from the first inner tile and around the end, the outer ones come last.
  const auto isOuter = [](const Index &tile, schedule::InnerTiles inner, int64_t tiles) {
    return (tile + (tiles - inner.first)) % tiles / inner.count;
  };
  return isOuter(down, rows, plan_.tilesDown) + isOuter(across, columns, plan_.tilesAcross);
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
    // Moments keep each channel apart, so only blocks need the others to be zero.
    const Index channels = sweep.encodes() ? realChannelsOf(ownPlane(pass, plan_.tiling.planes),
                                                            sweep.extent.planes(), op.getChannels())
                                           : kPlaneChannels;
    mask(piece, visible, channels);
    if (sweep.gathersMoments)
      call(Opcode::GatherMoments, {plan_.momentsAddress + pass * kMomentsBytes, piece, visible});
    if (sweep.encodes()) {
      const auto packing = static_cast<int64_t>(
          sweep.store == schedule::Format::Bfp16Transposed ? Packing::Transposed : Packing::Plain);
      ifLowPart([&] {
        call(Opcode::DropBlocks, {piece, packing});
        if (lows) {
          call(Opcode::AddPiece, {piece, *lows});
          mask(piece, visible, channels);
        }
      });
      // Result slots lie as far apart as pieces of sums, so a spare piece follows each.
      call(Opcode::Encode, {piece, piece, packing, kPieceBytes});
    }
  }
  if (sweep.store)
    give(Fifo::Results);
}

} // namespace npuvae::lowering
