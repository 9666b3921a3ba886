#include "compiler/conversion/tile_to_array/jobs.h"
#include "compiler/conversion/tile_to_array/source_lowering.h"
#include "compiler/conversion/tile_to_array/strips.h"
#include "compiler/dialect/tile/describe.h"
#include "compiler/schedule/sweep_routing.h"
#include "device/timing.h"

#include <fmt/format.h>

namespace npuvae::lowering {
namespace {

using namespace schedule;
using mlir::Value;

/// A window that the shims move for each tile.
struct Access {
  Value grid;
  Window window;
};

/// In the order of SweepPlan::fetches.
std::vector<Access> fetchesOf(tile::SweepOp sweep, const SweepPlan &plan,
                              const SourceLowering &source) {
  std::vector<Access> fetches;
  const auto add = [&](Value grid) {
    fetches.push_back({grid, plan.fetches[fetches.size()].window});
  };
  for (int64_t fetch = 0; fetch < plan.sourceFetches(); ++fetch)
    add(source.fetchedGrid(fetch));
  for (tile::BinaryOp step : sweep.getOps<tile::BinaryOp>())
    add(step.getOther());
  return fetches;
}

std::vector<Access> storesOf(tile::SweepOp sweep, const SweepPlan &plan) {
  return plan.store ? std::vector<Access>{{sweep.grid(), *plan.store}} : std::vector<Access>();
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

/// Writes all that a core does in a phase of the sweep.
void buildSweepScript(const ScriptBuilder &script, tile::SweepOp sweep, const SweepPlan &plan,
                      const SourceLowering &source, const StripBlock &block, const Phase &phase) {
  const StripShape shape = block.shape;
  const auto firstTileOf = [&](const Index &strip) {
    const int64_t corner = block.rows.first * plan.tilesAcross + block.columns.first;
    // A core takes long to divide, and need not where strips follow each other as tiles do.
    const bool isInOrder = block.columns.count == plan.tilesAcross &&
                           (!shape.runsDown || plan.tilesAcross == 1) &&
                           (block.rows.count == plan.tilesDown || plan.slices == 1);
    if (isInOrder)
      return strip * shape.tiles + corner;
    const auto [slice, row, across] = phase.grid.positionOf(strip);
    return slice * (plan.tilesDown * plan.tilesAcross) +
           row * (shape.tilesDown() * plan.tilesAcross) + across * shape.tilesAcross() + corner;
  };
  const Index strips = phase.stripsOf(script.column);
  if (plan.sweep.gathersMoments)
    script.call(core::Opcode::Fill, {plan.momentsAddress, plan.passes * core::kMomentsBytes, 0});
  script.forEach(strips, [&](Index round) {
    const Index firstTile = firstTileOf(phase.stripAt(round, script.column));
    script.forEach(shape.tiles, [&](Index tile) {
      source.writeTile(TileScript(script, sweep, plan, source,
                                  firstTile + tile * (shape.runsDown ? plan.tilesAcross : 1)));
    });
  });
  // A column with no strip in the last round still has to let the weights pass.
  if (phase.hasWeights())
    script.forEach((phase.rounds() - strips) * (shape.tiles * plan.weightChunks),
                   [&](Index) { script.with(core::Fifo::Weights, [](Index) {}); });
}

/// Cuts a sweep three times: into ranges of tile columns that each touch one panel of each grid,
/// those into blocks of strips, and those into as many rounds as a run can take. Each part is a
/// phase. A tile is computed in the same way whichever part it falls in.
class SweepLowering {
public:
  SweepLowering(tile::SweepOp op, const SweepPlan &plan, Storage &storage,
                const compiler::ArrayLimits &limits)
      : op_(op), plan_(plan), storage_(storage), limits_(limits), cost_(plan),
        source_(lowerSourceOf(op, plan)), fetches_(fetchesOf(op, plan, *source_)),
        stores_(storesOf(op, plan)), weights_(source_->weights(storage)) {}

  llvm::FailureOr<std::vector<Job>> run(const std::string &tactic) {
    for (const Access &access : llvm::concat<Access>(fetches_, stores_))
      if (storage_.layoutOf(access.grid).bytes() > device::kMaxScratchBytes)
        return mlir::emitError(op_.getLoc(), "one of its tensors takes more than ")
               << (device::kMaxScratchBytes >> 30) << " GiB";
    const std::vector<Lane> lanes = findLanes();
    const std::vector<StripShape> shapes = findShapes(lanes.front());
    if (shapes.empty())
      return mlir::emitError(op_.getLoc(),
                             "a row of its tensors is longer than the 4 MiB that a shim can step");
    std::vector<Part> parts;
    for (const Lane &lane : lanes) {
      for (const StripBlock &block :
           fillWithStrips({{0, plan_.tilesDown}, lane.columns, plan_.slices}, shapes, cost_)) {
        std::optional<Phase> phase = phaseOf(lane, block);
        std::optional<MemtileProgram> memtile = routeSweep(plan_, block.shape.tiles);
        if (!phase || !memtile)
          return op_.emitOpError("has a tiling that overflows a memtile's memory or descriptors");
        phase->memtile = std::move(*memtile);
        parts.push_back({std::move(*phase), block.shape.tiles, lane.countsMoments});
      }
    }
    return jobsOf(parts, lanes.size() > 1 ? tactic + ", rows in panels" : tactic);
  }

private:
  /// Columns of tiles that read and write the same panels.
  struct Lane {
    Range columns;
    /// For each fetch, and then for each store.
    std::vector<int64_t> panels;
    /// Where panels overlap, only one copy of a tile counts.
    bool countsMoments;
  };

  struct Part {
    Phase phase;
    int64_t stripTiles;
    bool countsMoments;

    int64_t tiles() const { return phase.strips * stripTiles; }
  };

  std::vector<Lane> findLanes() const {
    std::vector<Lane> lanes;
    const auto extend = [&](int64_t column, std::vector<int64_t> panels, bool countsMoments) {
      const auto lane = llvm::find_if(llvm::reverse(lanes), [&](const Lane &each) {
        return each.columns.first + each.columns.count == column && each.panels == panels &&
               each.countsMoments == countsMoments;
      });
      if (lane == lanes.rend())
        lanes.push_back({{column, 1}, std::move(panels), countsMoments});
      else
        ++lane->columns.count;
    };
    for (int64_t column = 0; column < plan_.tilesAcross; ++column) {
      std::vector<int64_t> own;
      for (const auto &[grid, window] : llvm::concat<const Access>(fetches_, stores_))
        own.push_back(storage_.layoutOf(grid).panelOf(window, column));
      extend(column, own, plan_.sweep.gathersMoments);
      for (const auto [index, store] : llvm::enumerate(stores_)) {
        const GridLayout &layout = storage_.layoutOf(store.grid);
        const int64_t home = own[fetches_.size() + index];
        for (int64_t panel = 0; panel < layout.panels(); ++panel) {
          if (panel == home || !layout.isReadFrom(panel, store.window, column))
            continue;
          std::vector<int64_t> other = own;
          other[fetches_.size() + index] = panel;
          extend(column, std::move(other), false);
        }
      }
    }
    return lanes;
  }

  /// The strips that descriptors can hold, and of which a run can take a round.
  std::vector<StripShape> findShapes(const Lane &lane) const {
    const auto fits = [&](StripShape shape) {
      return phaseOf(lane, {{0, shape.tilesDown()}, {0, shape.tilesAcross()}, 1, shape})
          .has_value();
    };
    if (!fits({}))
      return {};
    std::vector<StripShape> shapes(1);
    // A tile that takes several tasks cannot share them with others.
    const int64_t longest = plan_.segments > 1 ? 1 : device::kMaxIterations;
    for (const bool runsDown : {false, true})
      for (StripShape shape{2, runsDown};
           shape.tiles <= std::min(longest, runsDown ? plan_.tilesDown : plan_.tilesAcross) &&
           secondsOf(device::kColumns, shape.tiles) <= limits_.runSeconds && fits(shape);
           ++shape.tiles)
        shapes.push_back(shape);
    return shapes;
  }

  /// All of a block's strips, without the memtile's program.
  std::optional<Phase> phaseOf(const Lane &lane, const StripBlock &block) const {
    const int64_t tiles = block.shape.tiles;
    Phase phase{.grid = block.grid(),
                .strips = block.grid().count(),
                .segments = plan_.segments,
                .rings = plan_.rings};
    phase.roundCycles = cost_.stripCycles(static_cast<double>(phase.columns()), tiles);
    phase.script = [sweep = op_, &plan = plan_, source = source_,
                    block](const ScriptBuilder &script, const Phase &part) {
      buildSweepScript(script, sweep, plan, *source, block, part);
    };
    bool fits = true;
    const auto fit = [&](ShimTask &task, const std::vector<Transfer> &transfers) {
      if (const std::optional<ShimTask> fitted = fitTask(transfers))
        task = *fitted;
      else
        fits = false;
    };
    auto panel = lane.panels.begin();
    const auto transfersOf = [&](const std::vector<Access> &accesses, bool takeTurns) {
      std::vector<Transfer> transfers;
      transfers.reserve(accesses.size());
      for (const Access &access : accesses)
        transfers.push_back(transferOf(access, *panel++, block, takeTurns));
      return transfers;
    };
    fit(phase.fetch, transfersOf(fetches_, plan_.fetchesAlternate));
    fit(phase.store, transfersOf(stores_, false));
    for (int row = 0; row < device::kCoreRows; ++row) {
      std::vector<Transfer> weights = weights_[row];
      for (Transfer &transfer : weights)
        transfer.acrossTurns.push_back(every(0, tiles / plan_.tilesPerWeightFetch(tiles)));
      fit(phase.weights[row], weights);
    }
    return fits ? std::optional(std::move(phase)) : std::nullopt;
  }

  Transfer transferOf(const Access &access, int64_t panel, const StripBlock &block,
                      bool takesTurns) const {
    const auto &[grid, window] = access;
    const GridLayout &layout = storage_.layoutOf(grid);
    const int64_t across = window.columnsPerTile * layout.pixelBytes();
    const int64_t down = window.rowsPerTile * layout.rowBytes(window);
    Leg leg{.buffer = storage_.bufferOf(grid),
            .offset = layout.originOffset(window.margin, panel) +
                      window.firstPlane * layout.planeBytes() + block.rows.first * down +
                      block.columns.first * across,
            .perStrip = block.shape.tilesAcross() * across,
            .perStripRow = block.shape.tilesDown() * down};
    leg.ofSlice = [shift = window.shift, layout](Index slice) {
      const auto [rows, columns, planes] = shift.of(slice);
      const Index inPlane = rows * layout.rowBytes() + columns * layout.pixelBytes();
      return inPlane + planes * layout.planeBytes();
    };
    const Pattern strip = {every(block.shape.runsDown ? down : across, block.shape.tiles)};
    if (takesTurns)
      return {leg, layout.oneTurn(window), layout.acrossTurns(window) + strip};
    return {leg, layout.oneTurn(window) + layout.acrossTurns(window), strip};
  }

  double secondsOf(int64_t strips, int64_t stripTiles) const {
    return cost_.of(strips, stripTiles).withDramPrice() / timing::kCyclesPerSecond;
  }

  /// The most strips of one slice whose windows one argument of a run reaches, in every grid.
  int64_t stripsInReach(const Phase &phase) const {
    int64_t rows = phase.grid.down;
    for (const Leg &leg : llvm::concat<const Leg>(phase.fetch.legs, phase.store.legs))
      rows = std::min(rows, limits_.argumentBytes / 2 / leg.perStripRow);
    return std::max<int64_t>(rows, 1) * phase.grid.across;
  }

  bool fitOneRun(llvm::ArrayRef<Part> parts) const {
    double seconds = 0;
    int64_t bytes = 0;
    for (const auto &[phase, stripTiles, countsMoments] : parts) {
      if (stripsInReach(phase) < phase.grid.perSlice())
        return false;
      seconds += secondsOf(phase.strips, stripTiles);
      bytes += phase.instructionBytes();
    }
    const auto isLarge = [&](const Access &access) {
      return storage_.layoutOf(access.grid).bytes() > limits_.argumentBytes / 2;
    };
    return seconds <= limits_.runSeconds && bytes <= limits_.runInstructionBytes &&
           (parts.size() == 1 ||
            llvm::none_of(llvm::concat<const Access>(fetches_, stores_), isLarge));
  }

  /// Into parts of about equal size, which keep to one slice and have whole rounds where they can.
  void cutForRuns(const Part &whole, std::vector<Part> &parts) const {
    if (fitOneRun(whole))
      return parts.push_back(whole);
    constexpr int64_t kRound = device::kColumns;
    const Phase &phase = whole.phase;
    const double first = secondsOf(kRound, whole.stripTiles);
    const double each = secondsOf(2 * kRound, whole.stripTiles) - first;
    const int64_t mostRounds = std::max<int64_t>(
        1, std::min({1 + static_cast<int64_t>((limits_.runSeconds - first) / each),
                     limits_.runInstructionBytes / phase.instructionBytesPerRound(),
                     ceilDiv(stripsInReach(phase), kRound)}));
    const int64_t perSlice = phase.grid.perSlice();
    const int64_t rounds = ceilDiv(perSlice, kRound);
    const int64_t strips = ceilDiv(rounds, ceilDiv(rounds, mostRounds)) * kRound;
    for (int64_t slice = 0; slice < phase.grid.slices; ++slice) {
      for (int64_t inSlice = 0; inSlice < perSlice; inSlice += strips) {
        Phase &part = parts.emplace_back(whole).phase;
        part.firstStrip = slice * perSlice + inSlice;
        part.strips = std::min(strips, perSlice - inSlice);
      }
    }
  }

  std::vector<Job> jobsOf(const std::vector<Part> &blocks, const std::string &tactic) const {
    const bool isOneJob = fitOneRun(blocks);
    std::vector<Part> parts;
    int64_t tiles = 0;
    for (const Part &block : blocks) {
      cutForRuns(block, parts);
      tiles += block.tiles();
    }
    const int64_t macs = source_->macs();
    const auto macsOf = [&](int64_t some) {
      return macs / tiles * some + macs % tiles * some / tiles;
    };
    std::vector<Job> jobs;
    int64_t done = 0;
    for (const auto [index, part] : llvm::enumerate(parts)) {
      if (!isOneJob)
        jobs.push_back(
            {.tactic = fmt::format("{}, part {} of {}", tactic, index + 1, parts.size())});
      else if (index == 0)
        jobs.push_back({.tactic = tactic});
      Job &job = jobs.back();
      job.phases.push_back(part.phase);
      if (part.countsMoments)
        job.phases.push_back(flushMoments(
            op_, plan_, std::min<int64_t>(part.phase.strips, device::kColumns), storage_));
      job.cycles += cost_.of(part.phase.strips, part.stripTiles).withDramPrice();
      job.macs += macsOf(done + part.tiles()) - macsOf(done);
      done += part.tiles();
    }
    return jobs;
  }

  tile::SweepOp op_;
  const SweepPlan &plan_;
  Storage &storage_;
  const compiler::ArrayLimits &limits_;
  SweepCost cost_;
  std::shared_ptr<const SourceLowering> source_;
  std::vector<Access> fetches_;
  std::vector<Access> stores_;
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
  const std::unique_ptr<SourceLowering> source = lowerSourceOf(sweep, plan);
  for (const auto &[grid, window] :
       llvm::concat<Access>(fetchesOf(sweep, plan, *source), storesOf(sweep, plan)))
    storage.layoutOf(grid).cover(window, plan.tilesDown, plan.tilesAcross, plan.slices);
  source->coverWeights(storage);
}

llvm::FailureOr<std::vector<Job>> lowerSweep(tile::SweepOp sweep, const SweepPlan &plan,
                                             Storage &storage,
                                             const compiler::ArrayLimits &limits) {
  return SweepLowering(sweep, plan, storage, limits).run(tacticOf(plan));
}

} // namespace npuvae::lowering
