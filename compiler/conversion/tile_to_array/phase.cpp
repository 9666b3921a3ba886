#include "compiler/conversion/tile_to_array/phase.h"

#include "device/transaction.h"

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

bool carriesInputs(const schedule::MemtileProgram::Chain &chain) {
  return carriesWeights(chain) || chain.port == overlay::kActivations.memtileIn ||
         chain.port == overlay::kActivations.memtileOut;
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

  void describeChain(llvm::ArrayRef<int> ids, llvm::ArrayRef<device::Descriptor> chain,
                     bool loops) const {
    for (size_t index = 0; index < chain.size(); ++index) {
      const bool ends = !loops && index + 1 == chain.size();
      describe(ids[index],
               ends ? std::nullopt : std::optional<Index>(ids[(index + 1) % ids.size()]),
               chain[index]);
    }
  }

  array::ScriptOp script(const core::ScriptHeader &header) const {
    return array::ScriptOp::create(builder_, column_, row_, header);
  }

private:
  IndexBuilder &builder_;
  mlir::Value column_;
  mlir::Value row_;
};

/// A fetch that is the same in every segment is one task for all of them, if that has enough runs.
bool fetchSpansSegments(const Phase &phase) {
  return phase.fetch.runs * phase.segments <= device::kMaxRuns &&
         llvm::all_of(phase.fetch.legs, [](const Leg &leg) { return leg.perSegment == 0; });
}

class PhaseBuilder {
public:
  PhaseBuilder(IndexBuilder &builder, const Phase &phase, Numbering numbering)
      : builder_(builder), phase_(phase), numbering_(std::move(numbering)),
        firstStoreId_(kLead * std::ssize(phase.fetch.legs)),
        firstWeightsId_(firstStoreId_ + kLead * std::ssize(phase.store.legs)) {}

  void run() {
    setUp([&] {
      setMemtileLocks();
      setUpChains(/*inputs=*/true);
    });
    // The memtiles fill while the cores are set up, and the cores start before their results have a
    // way out.
    queueTasks(0);
    if (phase_.script) {
      setUp([&] { forEachCore([&](auto &&...core) { setUpCore(core...); }); });
      forEachCore([](const TileOps &core, Index, Index) {
        core.setLock(core::kScriptLock, core::kScriptReady);
      });
    }
    setUp([&] {
      setUpChains(/*inputs=*/false);
      forEachCore([&](const TileOps &core, Index, Index) { setUpRing(core, Fifo::Results); });
    });
    if (phase_.onlySendsMemory)
      sendMemory();
    const int64_t tasks = phase_.rounds() * phase_.segments;
    builder_.forEach(tasks - 1, [&](Index number) { queueTasks(number + 1); });
    // Of the tasks that are still queued, the oldest may be about to end.
    const auto left = static_cast<double>(std::min(tasks, kLead - 1));
    array::LullOp::create(
        builder_, std::llround(left * phase_.roundCycles / static_cast<double>(phase_.segments)));
    finish();
  }

private:
  using Chain = schedule::MemtileProgram::Chain;

  void setUp(llvm::function_ref<void()> body) {
    builder_.fill(array::SetUpOp::create(builder_).getBodyRegion(), body);
  }

  /// The inputs' channels are reset while the last results are still on their way.
  void finish() {
    const auto resetChains = [&](bool inputs) {
      forEachChain([&](const TileOps &memtile, const Chain &chain, llvm::ArrayRef<int>) {
        if (carriesInputs(chain) == inputs)
          memtile.reset(chain.port);
      });
    };
    const auto resetRing = [&](const TileOps &core, Fifo fifo) {
      if (phase_.rings.chunk(fifo) > 0)
        core.reset(corePortOf(fifo));
    };

    awaitAllButLastStores();
    if (phase_.onlySendsMemory)
      return awaitLastStores();
    forEachCore([&](const TileOps &core, Index, Index) {
      core.awaitLock(core::kScriptLock, core::kScriptDone);
      resetRing(core, Fifo::Activations);
      resetRing(core, Fifo::Weights);
    });
    // Without cores, only the last store shows that the inputs have passed.
    if (phase_.script)
      resetChains(/*inputs=*/true);
    awaitLastStores();
    if (!phase_.script)
      resetChains(/*inputs=*/true);
    forEachCore([&](const TileOps &core, Index, Index) { resetRing(core, Fifo::Results); });
    resetChains(/*inputs=*/false);
  }

  void forEachChain(
      llvm::function_ref<void(const TileOps &, const Chain &, llvm::ArrayRef<int> ids)> body) {
    for (const bool weights : {false, true}) {
      const auto isWanted = [&](const Chain &chain) { return carriesWeights(chain) == weights; };
      if (llvm::none_of(phase_.memtile.chains, isWanted))
        continue;
      builder_.forEach(weights ? kCoreRows : workingColumns(), [&](Index index) {
        const TileOps memtile(builder_, index * (weights ? overlay::kWeightColumnStride : 1),
                              kMemtileRow);
        for (const auto [chain, ids] : llvm::zip_equal(phase_.memtile.chains, numbering_.chains))
          if (isWanted(chain))
            body(memtile, chain, ids);
      });
    }
  }

  int64_t workingColumns() const { return std::min<int64_t>(phase_.strips, kColumns); }

  void forEachCore(llvm::function_ref<void(const TileOps &, Index, Index)> body) {
    if (!phase_.script && !phase_.onlySendsMemory)
      return;
    builder_.forEach(phase_.columns(), [&](Index column) {
      builder_.forEach(kCoreRows, [&](Index row) {
        body(TileOps(builder_, column, row + kFirstCoreRow), column, row);
      });
    });
  }

  void setMemtileLocks() {
    builder_.forEach(phase_.columns(), [&](Index column) {
      const TileOps memtile(builder_, column, kMemtileRow);
      for (const auto [lock, value] :
           llvm::zip_equal(numbering_.memtileLocks, phase_.memtile.initialLocks))
        memtile.setLock(lock, value);
    });
  }

  void setUpChains(bool inputs) {
    const auto renumber = [&](int64_t &lock) {
      const int ownLockId = specOf(device::TileKind::Memtile).ownLockId;
      lock = ownLockId + numbering_.memtileLocks[lock - ownLockId];
    };
    forEachChain([&](const TileOps &memtile, const Chain &chain, llvm::ArrayRef<int> ids) {
      if (carriesInputs(chain) != inputs)
        return;
      std::vector<device::Descriptor> descriptors = chain.descriptors;
      for (device::Descriptor &descriptor : descriptors) {
        if (descriptor.acquires)
          renumber(descriptor.acquireLock);
        if (descriptor.releaseValue != 0)
          renumber(descriptor.releaseLock);
      }
      memtile.describeChain(ids, descriptors, !phase_.onlySendsMemory);
      if (!phase_.onlySendsMemory)
        memtile.push(chain.port, ids.front(), 1, false);
    });
  }

  void setUpRing(const TileOps &core, Fifo fifo) {
    if (phase_.rings.chunk(fifo) == 0)
      return;
    const core::Ring &ring = phase_.rings.ring(fifo);
    const std::vector<int> &ids = numbering_.rings[static_cast<int>(fifo)];
    const bool loops = !phase_.onlySendsMemory;
    std::vector<device::Descriptor> slots(ring.slots);
    for (int64_t slot = 0; slot < ring.slots; ++slot)
      slots[slot] = {.address = schedule::toWords(ring.address + slot * ring.slotBytes),
                     .length = schedule::toWords(phase_.rings.chunk(fifo)),
                     .acquires = loops,
                     .acquireLock = core::dmaLock(fifo),
                     .acquireValue = -1,
                     .releaseLock = core::coreLock(fifo),
                     .releaseValue = loops ? 1 : 0};
    core.describeChain(ids, slots, loops);
    if (loops)
      core.push(corePortOf(fifo), ids.front(), 1, false);
  }

  /// All that the script needs in order to start.
  void setUpCore(const TileOps &core, const Index &column, const Index &row) {
    // The locks that count filled slots are 0 after the preamble, and after every phase.
    for (const Fifo fifo : kAllFifos)
      if (phase_.rings.chunk(fifo) > 0)
        core.setLock(fifo == Fifo::Results ? core::coreLock(fifo) : core::dmaLock(fifo),
                     phase_.rings.ring(fifo).slots);
    setUpRing(core, Fifo::Activations);
    setUpRing(core, Fifo::Weights);
    builder_.fill(core.script(phase_.rings.header).getBodyRegion(),
                  [&] { phase_.script(ScriptBuilder(builder_, column, row), phase_); });
  }

  void sendMemory() {
    forEachChain([](const TileOps &memtile, const Chain &chain, llvm::ArrayRef<int> ids) {
      memtile.push(chain.port, ids.front(), 1, false);
    });
    forEachCore([&](const TileOps &core, Index, Index) {
      core.push(corePortOf(Fifo::Results), numbering_.rings[static_cast<int>(Fifo::Results)][0], 1,
                false);
    });
  }

  Index offsetOf(const Leg &leg, const Index &strip, const Index &segment) const {
    const auto [slice, row, across] = phase_.grid.positionOf(strip);
    const Index offset =
        leg.offset + across * leg.perStrip + row * leg.perStripRow + segment * leg.perSegment;
    return leg.ofSlice ? offset + leg.ofSlice(slice) : offset;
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

  /// Queues every channel's task of this number. A task needs none of a later round in order to
  /// finish, nor do weights need any of a later segment. So waiting for an earlier one cannot
  /// deadlock.
  void queueTasks(const Index &number) {
    const Index round = number / phase_.segments;
    const Index segment = number % phase_.segments;
    for (int row = 0; row < kCoreRows && phase_.hasWeights(); ++row)
      queue(TileOps(builder_, row * overlay::kWeightColumnStride, kShimRow), overlay::kWeights.shim,
            phase_.weights[row], firstWeightsId_, number, 0, segment);
    const auto inEachColumn = [&](Port port, const ShimTask &task, int64_t firstId,
                                  const Index &count, const Index &inSegment) {
      if (task.legs.empty())
        return;
      builder_.forEach(workingColumns(), [&](Index column) {
        builder_.ifLess(round * kColumns + column, phase_.strips, [&] {
          queue(TileOps(builder_, column, kShimRow), port, task, firstId, count,
                phase_.stripAt(round, column), inSegment);
        });
      });
    };
    if (fetchSpansSegments(phase_))
      builder_.ifLess(segment, 1, [&] {
        inEachColumn(overlay::kActivations.shim,
                     {phase_.fetch.legs, phase_.fetch.runs * phase_.segments}, 0, round, 0);
      });
    else
      inEachColumn(overlay::kActivations.shim, phase_.fetch, 0, number, segment);
    builder_.ifLess(phase_.segments - 2, segment, [&] {
      inEachColumn(overlay::resultPath(0).shim, phase_.store, firstStoreId_, round, 0);
    });
  }

  /// Awaits those of a channel's tasks that are still queued, but for the last `spared`.
  void awaitTasks(const Index &column, Port port, const ShimTask &task, const Index &queued,
                  int64_t spared = 0) {
    if (task.legs.empty())
      return;
    builder_.forEach(kLead - spared, [&](Index index) {
      builder_.ifLess(index + spared, queued,
                      [&] { TileOps(builder_, column, kShimRow).await(port); });
    });
  }

  void awaitAllButLastStores() {
    builder_.forEach(workingColumns(), [&](Index column) {
      awaitTasks(column, overlay::resultPath(0).shim, phase_.store, phase_.stripsOf(column), 1);
    });
    builder_.forEach(workingColumns(), [&](Index column) {
      awaitTasks(column, overlay::kActivations.shim, phase_.fetch,
                 phase_.stripsOf(column) * (fetchSpansSegments(phase_) ? 1 : phase_.segments));
    });
    builder_.forEach(kCoreRows, [&](Index row) {
      awaitTasks(row * overlay::kWeightColumnStride, overlay::kWeights.shim, phase_.weights[0],
                 phase_.rounds() * phase_.segments);
    });
  }

  void awaitLastStores() {
    builder_.forEach(phase_.store.legs.empty() ? 0 : workingColumns(), [&](Index column) {
      TileOps(builder_, column, kShimRow).await(overlay::resultPath(0).shim);
    });
  }

  IndexBuilder &builder_;
  const Phase &phase_;
  Numbering numbering_;
  int64_t firstStoreId_;
  int64_t firstWeightsId_;
};

} // namespace

StripGrid::Position StripGrid::positionOf(const Index &strip) const {
  const Index inSlice = slices > 1 ? strip % perSlice() : strip;
  return {slices > 1 ? strip / perSlice() : 0, down > 1 ? inSlice / across : 0,
          down > 1 ? inSlice % across : inSlice};
}

int64_t Phase::instructionBytesPerRound() const {
  using namespace device;
  const auto bytesOf = [](const ShimTask &task) {
    const int64_t leg =
        sizeInBytes(BlockWrite{0, std::vector<uint32_t>(DescriptorWords().size())}) +
        sizeInBytes(PatchAddress{});
    return std::ssize(task.legs) * leg + sizeInBytes(Write{}) + sizeInBytes(AwaitToken{});
  };
  const int64_t fetches = fetchSpansSegments(*this) ? 1 : segments;
  return kColumns * (fetches * bytesOf(fetch) + bytesOf(store)) +
         kCoreRows * segments * bytesOf(weights[0]);
}

int64_t Phase::instructionBytes() const {
  // Enough for a script, and for all descriptors, locks and channels of a tile.
  constexpr int64_t kSetUpBytesOfATile = 4 << 10;
  return columns() * device::kRows * kSetUpBytesOfATile + rounds() * instructionBytesPerRound();
}

void buildPhase(IndexBuilder &builder, const Phase &phase, Rotation &rotation) {
  const bool isSweep = phase.script && phase.columns() > 1;
  PhaseBuilder(builder, phase,
               isSweep ? rotation.next(phase.memtile, phase.rings)
                       : rotation.borrow(phase.memtile, phase.rings))
      .run();
}

} // namespace npuvae::lowering
