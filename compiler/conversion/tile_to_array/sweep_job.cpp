#include "compiler/conversion/tile_to_array/jobs.h"
#include "compiler/conversion/tile_to_array/source_lowering.h"
#include "compiler/dialect/tile/describe.h"
#include "compiler/schedule/cost.h"
#include "compiler/schedule/sweep_routing.h"

#include <fmt/format.h>

namespace npuvae::lowering {
namespace {

using namespace schedule;
using mlir::Value;

/// The grids that a sweep reads as activations, in the order of SweepPlan::fetches.
llvm::SmallVector<Value> fetchedGrids(tile::SweepOp sweep, const SweepPlan &plan,
                                      const SourceLowering &source) {
  llvm::SmallVector<Value> grids;
  for (int64_t fetch = 0; fetch < plan.sourceFetches(); ++fetch)
    grids.push_back(source.fetchedGrid(fetch));
  for (tile::BinaryOp step : sweep.getOps<tile::BinaryOp>())
    grids.push_back(step.getOther());
  return grids;
}

std::optional<ShimTask> fitTask(const std::vector<Transfer> &transfers) {
  ShimTask task;
  for (const Transfer &transfer : transfers) {
    const auto fitted = transfers.size() == 1 ? describeRuns(transfer.turn + transfer.acrossTurns)
                                              : describeRuns(transfer.turn, transfer.acrossTurns);
    if (!fitted)
      return std::nullopt;
    task.legs.push_back(transfer.leg);
    task.legs.back().descriptor = fitted->descriptor;
    task.runs = fitted->runs;
  }
  return task;
}

class SweepLowering {
public:
  SweepLowering(tile::SweepOp op, const SweepPlan &plan, const SourceLowering &source,
                Storage &storage)
      : op_(op), plan_(plan), storage_(storage), fetchedGrids_(fetchedGrids(op, plan, source)),
        weights_(source.weights(storage)) {}

  /// Longer strips need fewer instructions, but may outgrow a descriptor.
  std::optional<Phase> withLongestStrips() {
    for (int64_t tiles = plan_.longestStrip();; tiles = plan_.longestStrip(tiles - 1))
      if (std::optional<Phase> phase = withStripsOf(tiles); phase || tiles == 1)
        return phase;
  }

private:
  std::optional<Phase> withStripsOf(int64_t tiles) {
    Phase phase{.strips = plan_.tiles() / tiles,
                .stripsAcross = plan_.tilesAcross / tiles,
                .slices = plan_.slices,
                .segments = plan_.segments,
                .rings = plan_.rings};
    bool fits = true;
    const auto fit = [&](ShimTask &task, const std::vector<Transfer> &transfers) {
      if (const std::optional<ShimTask> fitted = fitTask(transfers))
        task = *fitted;
      else
        fits = false;
    };
    std::vector<Transfer> fetches;
    for (const auto [grid, fetch] : llvm::zip_equal(fetchedGrids_, plan_.fetches))
      fetches.push_back(windowOf(grid, fetch.window, tiles, plan_.fetchesAlternate));
    fit(phase.fetch, fetches);
    if (plan_.store)
      fit(phase.store, {windowOf(op_.grid(), *plan_.store, tiles, false)});
    for (int row = 0; row < device::kCoreRows; ++row) {
      std::vector<Transfer> weights = weights_[row];
      for (Transfer &transfer : weights)
        transfer.acrossTurns.push_back(every(0, tiles / plan_.tilesPerWeightFetch(tiles)));
      fit(phase.weights[row], weights);
    }
    return fits ? std::optional(std::move(phase)) : std::nullopt;
  }

  Transfer windowOf(Value grid, const Window &window, int64_t stripTiles, bool takesTurns) {
    const GridLayout &layout = storage_.layoutOf(grid);
    const int64_t tileBytes = window.columnsPerTile * layout.pixelBytes();
    Leg leg{.buffer = storage_.bufferOf(grid),
            .offset = layout.originOffset(window.margin) + window.firstPlane * layout.planeBytes(),
            .perStrip = stripTiles * tileBytes,
            .perStripRow = window.rowsPerTile * layout.rowBytes()};
    leg.ofSlice = [shift = window.shift, layout](Index slice) {
      const auto [rows, columns, planes] = shift.of(slice);
      const Index inPlane = rows * layout.rowBytes() + columns * layout.pixelBytes();
      return inPlane + planes * layout.planeBytes();
    };
    const Pattern strip = {every(tileBytes, stripTiles)};
    if (takesTurns)
      return {leg, layout.oneTurn(window), layout.acrossTurns(window) + strip};
    return {leg, layout.oneTurn(window) + layout.acrossTurns(window), strip};
  }

  tile::SweepOp op_;
  const SweepPlan &plan_;
  Storage &storage_;
  llvm::SmallVector<Value> fetchedGrids_;
  WeightTransfers weights_;
};

std::string tacticOf(const SweepPlan &plan) {
  const Tiling &tiling = plan.tiling;
  std::string text = fmt::format("{}x{}x{} tiles", tiling.tileRows(), tiling.width,
                                 tiling.planes * core::kPlaneChannels);
  for (const TermPlan &input : plan.terms)
    text += fmt::format(", {} inputs by {}",
                        input.staged      ? "staged"
                        : tiling.resident ? "resident"
                                          : "streamed",
                        input.chunkBlocks * core::kBlockChannels);
  return tiling.keepsWeights ? text + ", weights kept" : text;
}

} // namespace

llvm::FailureOr<SweepPlan> planOf(tile::SweepOp sweep) {
  if (!sweep.getTilingAttr())
    return sweep.emitOpError("has no tiling");
  std::optional<SweepPlan> plan =
      planSweep(tile::describe(sweep), tile::toTiling(sweep.getTilingAttr()));
  if (!plan)
    return sweep.emitOpError("has a tiling that does not suit it, or overflows a core's memory");
  return std::move(*plan);
}

void coverGrids(tile::SweepOp sweep, const SweepPlan &plan, Storage &storage) {
  const auto cover = [&](Value grid, const Window &window) {
    storage.layoutOf(grid).cover(window, plan.tilesDown, plan.tilesAcross, plan.slices);
  };
  const std::unique_ptr<SourceLowering> source = lowerSourceOf(sweep, plan);
  for (const auto [grid, fetch] : llvm::zip_equal(fetchedGrids(sweep, plan, *source), plan.fetches))
    cover(grid, fetch.window);
  if (plan.store)
    cover(sweep.grid(), *plan.store);
  source->coverWeights(storage);
}

llvm::FailureOr<Job> lowerSweep(tile::SweepOp sweep, const SweepPlan &plan, Storage &storage) {
  const std::shared_ptr<const SourceLowering> source = lowerSourceOf(sweep, plan);
  std::optional<Phase> phase = SweepLowering(sweep, plan, *source, storage).withLongestStrips();
  if (!phase)
    return mlir::emitError(sweep.getLoc(),
                           "a row of its tensors is longer than the 4 MiB that a shim can step");
  std::optional<MemtileProgram> memtile = routeSweep(plan, plan.tiles() / phase->strips);
  if (!memtile)
    return sweep.emitOpError("has a tiling that overflows a memtile's memory or descriptors");
  phase->memtile = std::move(*memtile);
  phase->script = [sweep, &plan, source, counts = *phase](const ScriptBuilder &script) {
    buildSweepScript(script, sweep, plan, *source, counts);
  };

  // Runs are cut by this figure, and the price of DRAM keeps it on the safe side.
  Job job{{*phase}, estimate(plan).cost(), tacticOf(plan), source->macs()};
  if (sweep.moments())
    job.phases.push_back(flushMoments(sweep, plan, storage));
  return job;
}

} // namespace npuvae::lowering
