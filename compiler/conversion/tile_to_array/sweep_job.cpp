#include "compiler/conversion/tile_to_array/jobs.h"
#include "compiler/conversion/tile_to_array/sweep_script.h"
#include "compiler/dialect/tile/describe.h"
#include "compiler/schedule/cost.h"
#include "compiler/schedule/sweep_routing.h"

#include <fmt/format.h>

namespace npuvae::lowering {
namespace {

using namespace schedule;
using core::Fifo;
using mlir::Value;

/// A leg before it is fitted to a descriptor.
struct Transfer {
  Leg leg;
  /// What it moves before the next leg of the chain has its turn, and how the turns move on.
  Pattern turn;
  Pattern acrossTurns;
};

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
  SweepLowering(tile::SweepOp op, const SweepPlan &plan, Storage &storage)
      : op_(op), plan_(plan), storage_(storage) {
    if (auto convolve = llvm::dyn_cast<tile::ConvolveOp>(op.source())) {
      const Bytes packed = packWeights(convolve, plan);
      packedWeights_ = storage.constant(packed);
      shareBytes_ = std::ssize(packed) / plan.tiling.planes;
    }
  }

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
                .slices = plan_.sweep.slicing.count(),
                .stages = plan_.stages,
                .rings = plan_.rings};
    bool fits = true;
    const auto fit = [&](ShimTask &task, const std::vector<Transfer> &transfers) {
      if (const std::optional<ShimTask> fitted = fitTask(transfers))
        task = *fitted;
      else
        fits = false;
    };
    std::vector<Transfer> fetches;
    for (const auto [grid, window] : llvm::zip_equal(tile::fetchedGrids(op_), plan_.fetches))
      fetches.push_back(windowOf(grid, window, tiles, plan_.fetchesAlternate));
    fit(phase.fetch, fetches);
    if (plan_.store)
      fit(phase.store, {windowOf(op_.grid(), *plan_.store, tiles, false)});
    for (int row = 0; row < device::kCoreRows; ++row) {
      std::vector<Transfer> weights = weightsOf(row);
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
            .offset = layout.cornerOffset(window.margin) + window.firstPlane * layout.planeBytes(),
            .perStrip = stripTiles * tileBytes,
            .perStripRow = window.rowsPerTile * layout.rowBytes()};
    if (plan_.sweep.isSliced())
      leg.ofSlice = [&sweep = plan_.sweep, layout, isStored = grid == op_.grid()](Index slice) {
        const auto [rows, columns, planes] = sweep.shiftOf(slice, isStored);
        const Index inPlane = rows * layout.rowBytes() + columns * layout.pixelBytes();
        return inPlane + planes * layout.planeBytes();
      };
    const Pattern strip = {every(tileBytes, stripTiles)};
    if (takesTurns)
      return {leg, layout.oneTurn(window), layout.acrossTurns(window) + strip};
    return {leg, layout.oneTurn(window) + layout.acrossTurns(window), strip};
  }

  /// A table fills only the start of its chunk.
  Transfer tableOf(Value table, int row, const Gather &gather) {
    constexpr int64_t kTableBytes = sizeof(core::AffineTable);
    const int64_t chunk = plan_.rings.chunk(Fifo::Weights);
    const int64_t bytes = (gather.passes * gather.planesPerPass - 1) * kTableBytes + chunk;
    return {{storage_.bufferOf(table, bytes), {}, row / gather.parts() * kTableBytes},
            {contiguous(chunk), every(gather.planesPerPass * kTableBytes, gather.passes)}};
  }

  /// Pieces of BFP16 tokens, from a row and plane on.
  Transfer piecesOf(Value tokens, int64_t row, int64_t plane, const Pattern &turn) {
    const GridLayout &layout = storage_.layoutOf(tokens);
    return {{storage_.bufferOf(tokens), {}, row * layout.rowBytes() + plane * layout.planeBytes()},
            Pattern{contiguous(core::kPackedPieceBytes)} + turn};
  }

  std::vector<Transfer> attentionWeights(tile::AttendOp attend, int64_t share) {
    const auto keyRows = [&](Value tokens, int64_t plane, int64_t planeStep, int64_t planes) {
      const GridLayout &layout = storage_.layoutOf(tokens);
      Transfer transfer =
          piecesOf(tokens, 0, plane, {every(planeStep * layout.planeBytes(), planes)});
      transfer.acrossTurns = {every(layout.rowBytes(), plan_.products / plan_.stages)};
      transfer.leg.perStage = plan_.products / plan_.stages * layout.rowBytes();
      return transfer;
    };
    return {keyRows(attend.getKeys(), 0, 1, plan_.terms[0].planes()),
            keyRows(attend.getValues(), share, plan_.tiling.planes, plan_.passes)};
  }

  /// The outputs are the other tokens' rows, or their planes if they are transposed.
  Transfer otherTokens(Value other, int64_t share) {
    const GridLayout &layout = storage_.layoutOf(other);
    const bool transposed = plan_.sweep.transposedWeights;
    const int64_t summedStep = transposed ? layout.rowBytes() : layout.planeBytes();
    const int64_t outputStep = transposed ? layout.planeBytes() : layout.rowBytes();
    return piecesOf(other, transposed ? 0 : share, transposed ? share : 0,
                    {every(summedStep, plan_.terms[0].planes()),
                     every(plan_.tiling.planes * outputStep, plan_.passes)});
  }

  std::vector<Transfer> weightsOf(int row) {
    const int64_t share = row / plan_.tiling.parts();
    if (auto attend = llvm::dyn_cast<tile::AttendOp>(op_.source()))
      return attentionWeights(attend, share);
    if (auto multiply = llvm::dyn_cast<tile::MultiplyOp>(op_.source()))
      return {otherTokens(multiply.getOther(), share)};

    std::vector<Transfer> transfers;
    if (const Value table = op_.table())
      transfers.push_back(tableOf(table, row, plan_.source));
    for (const auto [index, input] : llvm::enumerate(plan_.terms))
      if (input.staged)
        if (const Value table = tile::stagingOf(op_.source()->getOperand(index)).table())
          transfers.push_back(tableOf(table, row, *input.staged));
    if (packedWeights_)
      transfers.push_back({{packedWeights_, {}, share * shareBytes_}, {contiguous(shareBytes_)}});
    return transfers;
  }

  tile::SweepOp op_;
  const SweepPlan &plan_;
  Storage &storage_;
  Value packedWeights_;
  int64_t shareBytes_ = 0;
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
  for (const auto [grid, window] : llvm::zip_equal(tile::fetchedGrids(sweep), plan.fetches))
    storage.layoutOf(grid).cover(window, plan.tilesDown, plan.tilesAcross);
  if (plan.store)
    storage.layoutOf(sweep.grid()).cover(*plan.store, plan.tilesDown, plan.tilesAcross);

  const int64_t outputPlanes = plan.passes * plan.tiling.planes;
  if (auto attend = llvm::dyn_cast<tile::AttendOp>(sweep.source())) {
    storage.layoutOf(attend.getKeys()).cover(plan.products, 0);
    storage.layoutOf(attend.getValues()).cover(plan.products, outputPlanes);
  } else if (auto multiply = llvm::dyn_cast<tile::MultiplyOp>(sweep.source())) {
    const bool transposed = plan.sweep.transposedWeights;
    storage.layoutOf(multiply.getOther())
        .cover(transposed ? 0 : outputPlanes, transposed ? outputPlanes : 0);
  }
}

llvm::FailureOr<Job> lowerSweep(tile::SweepOp sweep, const SweepPlan &plan, Storage &storage) {
  std::optional<Phase> phase = SweepLowering(sweep, plan, storage).withLongestStrips();
  if (!phase)
    return mlir::emitError(sweep.getLoc(),
                           "a row of its tensors is longer than the 4 MiB that a shim can step");
  std::optional<MemtileProgram> memtile = routeSweep(plan, plan.tiles() / phase->strips);
  if (!memtile)
    return sweep.emitOpError("has a tiling that overflows a memtile's memory or descriptors");
  phase->memtile = std::move(*memtile);
  phase->script = [sweep, &plan, counts = *phase](const ScriptBuilder &script) {
    buildSweepScript(script, sweep, plan, counts);
  };

  Job job{{*phase}, estimateCycles(plan), tacticOf(plan)};
  if (sweep.moments())
    job.phases.push_back(flushMoments(sweep, plan, storage));
  return job;
}

} // namespace npuvae::lowering
