#include "compiler/conversion/tile_to_array/phase.h"

namespace npuvae::lowering {
namespace {

using core::Fifo;
using device::kColumns;
using device::kCoreRows;
using device::kFirstCoreRow;
using device::kMemtileRow;
using device::kShimRow;
using overlay::Port;

/// Tasks that a shim channel holds at once. The firmware serves the columns in order, so it needs
/// a lead to keep one column's wait from starving the others.
constexpr int64_t kLead = 3;

constexpr Fifo kAllFifos[] = {Fifo::Activations, Fifo::Weights, Fifo::Results};

Port corePortOf(Fifo fifo) {
  return std::array{overlay::kActivations.core, overlay::kWeights.core,
                    overlay::resultPath(0).core}[static_cast<int>(fifo)];
}

bool carriesWeights(const schedule::MemtileProgram::Chain &chain) {
  return chain.port == overlay::kWeights.memtileIn || chain.port == overlay::kWeights.memtileOut;
}

/// The ops that act on one tile.
class TileOps {
public:
  TileOps(IndexBuilder &builder, const Index &column, const Index &row)
      : builder_(builder), column_(builder[column]), row_(builder[row]) {}

  void setLock(int lock, int64_t value) const {
    array::SetLockOp::create(builder_, column_, row_, lock, value);
  }

  void awaitLock(int lock, int value) const {
    array::AwaitLockOp::create(builder_, column_, row_, lock, value);
  }

  void describe(const Index &id, const std::optional<Index> &next, const device::Descriptor &fields,
                mlir::Value buffer = nullptr, const Index &byteOffset = 0) const {
    const std::array values{builder_[id], next ? builder_[*next] : nullptr,
                            buffer ? builder_[byteOffset] : nullptr};
    array::DescriptorOp::create(builder_, column_, row_, values[0], values[1], buffer, values[2],
                                fields);
  }

  void push(Port port, const Index &descriptor, int64_t runs, bool token) const {
    array::PushOp::create(builder_, column_, row_, array::Direction(port.direction), port.number,
                          builder_[descriptor], runs, token);
  }

  void await(Port port) const {
    array::AwaitOp::create(builder_, column_, row_, array::Direction(port.direction), port.number);
  }

  void reset(Port port) const {
    array::ResetOp::create(builder_, column_, row_, array::Direction(port.direction), port.number);
  }

  void startLoop(Port port, int firstId, llvm::ArrayRef<device::Descriptor> chain) const {
    for (int64_t index = 0; index < std::ssize(chain); ++index)
      describe(firstId + index, firstId + (index + 1) % std::ssize(chain), chain[index]);
    push(port, firstId, 1, false);
  }

  array::ScriptOp script(const core::ScriptHeader &header) const {
    return array::ScriptOp::create(builder_, column_, row_, header);
  }

private:
  IndexBuilder &builder_;
  mlir::Value column_;
  mlir::Value row_;
};

class PhaseBuilder {
public:
  PhaseBuilder(IndexBuilder &builder, const Phase &phase)
      : builder_(builder), phase_(phase), firstStoreId_(kLead * std::ssize(phase.fetch.legs)),
        firstWeightsId_(firstStoreId_ + kLead * std::ssize(phase.store.legs)) {}

  void run() {
    builder_.forEach(phase_.columns(), [&](Index column) {
      const TileOps memtile(builder_, column, kMemtileRow);
      for (const auto [lock, value] : llvm::enumerate(phase_.memtile.initialLocks))
        memtile.setLock(static_cast<int>(lock), value);
    });
    forEachChain([](const TileOps &memtile, const schedule::MemtileProgram::Chain &chain) {
      memtile.startLoop(chain.port, chain.firstId, chain.descriptors);
    });
    // The memtiles fill while the cores are set up.
    queueTasks(0);
    forEachCore(
        [&](const TileOps &core, Index column, Index row) { startCore(core, column, row); });
    builder_.forEach(phase_.rounds() * phase_.segments - 1,
                     [&](Index number) { queueTasks(number + 1); });

    awaitLastTasks();
    forEachCore([&](const TileOps &core, Index, Index) {
      core.awaitLock(core::kScriptLock, core::kScriptDone);
      for (const Fifo fifo : kAllFifos)
        if (phase_.rings.chunk(fifo) > 0)
          core.reset(corePortOf(fifo));
    });
    forEachChain([](const TileOps &memtile, const auto &chain) { memtile.reset(chain.port); });
  }

private:
  void forEachChain(
      llvm::function_ref<void(const TileOps &, const schedule::MemtileProgram::Chain &)> body) {
    for (const bool weights : {false, true}) {
      const auto isWanted = [&](const auto &chain) { return carriesWeights(chain) == weights; };
      if (llvm::none_of(phase_.memtile.chains, isWanted))
        continue;
      builder_.forEach(weights ? kCoreRows : workingColumns(), [&](Index index) {
        const TileOps memtile(builder_, index * (weights ? overlay::kWeightColumnStride : 1),
                              kMemtileRow);
        for (const auto &chain : llvm::make_filter_range(phase_.memtile.chains, isWanted))
          body(memtile, chain);
      });
    }
  }

  int64_t workingColumns() const { return std::min<int64_t>(phase_.strips, kColumns); }

  void forEachCore(llvm::function_ref<void(const TileOps &, Index, Index)> body) {
    if (!phase_.script)
      return;
    builder_.forEach(phase_.columns(), [&](Index column) {
      builder_.forEach(kCoreRows, [&](Index row) {
        body(TileOps(builder_, column, row + kFirstCoreRow), column, row);
      });
    });
  }

  void startCore(const TileOps &core, const Index &column, const Index &row) {
    for (const Fifo fifo : kAllFifos) {
      if (phase_.rings.chunk(fifo) == 0)
        continue;
      const core::Ring &ring = phase_.rings.ring(fifo);
      const bool coreFills = fifo == Fifo::Results;
      core.setLock(core::coreLock(fifo), coreFills ? ring.slots : 0);
      core.setLock(core::dmaLock(fifo), coreFills ? 0 : ring.slots);
      core.startLoop(
          corePortOf(fifo), static_cast<int>(fifo),
          device::Descriptor{.address = schedule::toWords(ring.address),
                             .length = schedule::toWords(phase_.rings.chunk(fifo)),
                             .iteration = {ring.slots, schedule::toWords(ring.slotBytes)},
                             .acquires = true,
                             .acquireLock = core::dmaLock(fifo),
                             .acquireValue = -1,
                             .releaseLock = core::coreLock(fifo),
                             .releaseValue = 1});
    }
    builder_.fill(core.script(phase_.rings.header).getBodyRegion(),
                  [&] { phase_.script(ScriptBuilder(builder_, column, row)); });
    core.setLock(core::kScriptLock, core::kScriptReady);
  }

  Index offsetOf(const Leg &leg, const Index &strip, const Index &segment) const {
    const int64_t perSlice = phase_.strips / phase_.slices;
    const bool isSliced = phase_.slices > 1;
    const Index inSlice = isSliced ? strip % perSlice : strip;
    const Index offset = leg.offset + inSlice % phase_.stripsAcross * leg.perStrip +
                         inSlice / phase_.stripsAcross * leg.perStripRow + segment * leg.perSegment;
    return leg.ofSlice ? offset + leg.ofSlice(isSliced ? strip / perSlice : 0) : offset;
  }

  /// Queues a channel's task number `count`, after the one whose descriptors it reuses has ended.
  void queue(const TileOps &shim, Port port, const ShimTask &task, int64_t firstId,
             const Index &count, const Index &strip, const Index &segment) {
    if (task.legs.empty())
      return;
    builder_.ifLess(kLead - 1, count, [&] { shim.await(port); });
    // Weights are the same in every round, unless they come in segments.
    const bool changes = port != overlay::kWeights.shim || phase_.segments > 1;
    const Index id = firstId + (changes ? count % kLead * std::ssize(task.legs) : 0);
    const auto describeLegs = [&] {
      for (int64_t index = 0; index < std::ssize(task.legs); ++index) {
        const Leg &leg = task.legs[index];
        const bool isLast = index + 1 == std::ssize(task.legs);
        shim.describe(id + index, isLast ? std::nullopt : std::optional(id + (index + 1)),
                      leg.descriptor, leg.buffer, offsetOf(leg, strip, segment));
      }
    };
    builder_.ifLess(changes ? 0 : count, 1, describeLegs);
    shim.push(port, id, task.runs, true);
  }

  /// Queues every channel's task of this number. A task needs no later one in order to finish, so
  /// waiting for an earlier one cannot deadlock.
  void queueTasks(const Index &number) {
    const Index round = number / phase_.segments;
    const Index segment = number % phase_.segments;
    for (int row = 0; row < kCoreRows && phase_.hasWeights(); ++row)
      queue(TileOps(builder_, row * overlay::kWeightColumnStride, kShimRow), overlay::kWeights.shim,
            phase_.weights[row], firstWeightsId_, number, 0, segment);
    builder_.forEach(workingColumns(), [&](Index column) {
      const Index strip = round * kColumns + column;
      builder_.ifLess(strip, phase_.strips, [&] {
        const TileOps shim(builder_, column, kShimRow);
        queue(shim, overlay::kActivations.shim, phase_.fetch, 0, number, strip, segment);
        builder_.ifLess(phase_.segments - 2, segment, [&] {
          queue(shim, overlay::resultPath(0).shim, phase_.store, firstStoreId_, round, strip, 0);
        });
      });
    });
  }

  void awaitLastTasks() {
    const auto awaitLast = [&](const Index &column, Port port, const ShimTask &task,
                               const Index &queued) {
      if (task.legs.empty())
        return;
      builder_.forEach(kLead, [&](Index index) {
        builder_.ifLess(index, queued, [&] { TileOps(builder_, column, kShimRow).await(port); });
      });
    };
    builder_.forEach(kCoreRows, [&](Index row) {
      awaitLast(row * overlay::kWeightColumnStride, overlay::kWeights.shim, phase_.weights[0],
                phase_.rounds() * phase_.segments);
    });
    builder_.forEach(workingColumns(), [&](Index column) {
      const Index strips = phase_.stripsOf(column);
      awaitLast(column, overlay::kActivations.shim, phase_.fetch, strips * phase_.segments);
      awaitLast(column, overlay::resultPath(0).shim, phase_.store, strips);
    });
  }

  IndexBuilder &builder_;
  const Phase &phase_;
  int64_t firstStoreId_;
  int64_t firstWeightsId_;
};

} // namespace

void buildPhase(IndexBuilder &builder, const Phase &phase) {
  PhaseBuilder(builder, phase).run();
}

} // namespace npuvae::lowering
