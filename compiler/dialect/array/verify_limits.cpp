#include "compiler/dialect/array/choose_kernel_sets.h"
#include "compiler/dialect/array/passes.h"
#include "compiler/dialect/array/script_assembler.h"
#include "device/overlay.h"

#include <fmt/format.h>
#include <llvm/ADT/TypeSwitch.h>

#include <bitset>
#include <deque>
#include <map>

namespace npuvae::array {

#define GEN_PASS_DEF_VERIFYLIMITS
#include "compiler/dialect/array/passes.pass-decls.inc"

namespace {

using device::Channel;
using device::Descriptor;
using device::kWordBytes;
using device::Tile;
using device::TileKind;
using llvm::LogicalResult;

template <typename... Args>
LogicalResult refuse(mlir::Operation *op, fmt::format_string<Args...> rule, Args &&...values) {
  return op->emitOpError(fmt::format(rule, std::forward<Args>(values)...));
}

LogicalResult failForLackOfACheck(mlir::Operation *op) {
  llvm::reportFatalInternalError("no limits are known for " + op->getName().getStringRef());
}

class Verifier {
public:
  LogicalResult verify(ProgramOp program) { return walk(*program.getBody()); }

private:
  /// A task is known to have ended only once its token is awaited or its channel reset, or
  /// once all that it sent towards DRAM has arrived.
  struct PendingTask {
    std::bitset<64> descriptors;
    bool issuesToken;
    bool loops = false;
  };

  struct TileState {
    /// Maps each descriptor that this job has written to its next one, if it has one.
    std::map<int64_t, std::optional<int64_t>> links;
    std::map<Channel, std::deque<PendingTask>> queues;
  };

  LogicalResult walk(mlir::Block &block) {
    return walker_.walk(block, [&](mlir::Operation *op) {
      return llvm::TypeSwitch<mlir::Operation *, LogicalResult>(op)
          .Case<BufferOp, JobOp, SetUpOp, TileOpInterface>([&](auto known) { return check(known); })
          .Case([](LullOp) { return llvm::success(); })
          .Default([&](mlir::Operation *) { return refuse(op, "cannot be part of a program"); });
    });
  }

  static LogicalResult check(BufferOp buffer) {
    const std::optional<uint64_t> offset = buffer.getOffset();
    if (!offset)
      return refuse(buffer, "has no offset");
    const int64_t limit = buffer.getArgument() == Argument::Scratch ? device::kMaxScratchBytes
                                                                    : device::kMaxHostBufferBytes;
    if (*offset + buffer.getBytes() > limit)
      return mlir::emitError(buffer.getLoc(), "the ")
             << stringifyArgument(buffer.getArgument()) << " buffer ends at byte "
             << *offset + buffer.getBytes() << ", but may have " << (limit >> 30) << " GiB";
    return llvm::success();
  }

  LogicalResult check(JobOp job) {
    tiles_.clear();
    if (failed(walk(*job.getBody())))
      return llvm::failure();
    for (const auto &[tile, state] : tiles_)
      for (const auto &[channel, queue] : state.queues)
        if (!queue.empty())
          return refuse(job, "ends while {} may still have a task", channel.name());
    return llvm::success();
  }

  LogicalResult check(SetUpOp setUp) {
    isSettingUp_ = true;
    const LogicalResult result = walk(*setUp.getBody());
    isSettingUp_ = false;
    return result;
  }

  /// Whether a task waits for others is known only once its chain has been followed.
  static bool mayComeEarly(mlir::Operation *op, Tile tile) {
    auto lock = llvm::dyn_cast<SetLockOp>(op);
    if (lock && tile.kind() == TileKind::Core && lock.getLock() == core::kScriptLock)
      return false;
    return tile.kind() != TileKind::Shim &&
           llvm::isa<SetLockOp, DescriptorOp, ScriptOp, PushOp>(op);
  }

  LogicalResult check(TileOpInterface op) {
    const Tile tile = walker_.tileOf(op);
    if (!op->getParentOfType<JobOp>())
      return refuse(op, "must lie in an array.job");
    if (!tile.exists())
      return refuse(op, "the array has no tile ({},{})", tile.column, tile.row);
    if (isSettingUp_ && !mayComeEarly(op, tile))
      return refuse(op, "starts or awaits something, so it cannot lie in an array.set_up");
    return llvm::TypeSwitch<mlir::Operation *, LogicalResult>(op)
        .Case<LockOpInterface, ChannelOpInterface, DescriptorOp, ScriptOp>(
            [&](auto known) { return check(known, tile); })
        .Default(failForLackOfACheck);
  }

  static LogicalResult check(LockOpInterface op, Tile tile) {
    if (op.getLock() >= tile.spec().locks)
      return refuse(op, "{} has {} locks, so none is number {}", tile.name(), tile.spec().locks,
                    op.getLock());
    if (op.getValue() > device::kMaxLockValue)
      return refuse(op, "a lock counts to {}, not {}", device::kMaxLockValue, op.getValue());
    return llvm::success();
  }

  LogicalResult checkBounds(DescriptorOp op, Tile tile, const Descriptor &descriptor) const {
    if (static_cast<bool>(op.getBuffer()) != (tile.kind() == TileKind::Shim))
      return refuse(op, "a shim's descriptor lies on a buffer, and no other does");
    int64_t first = descriptor.address * kWordBytes - tile.spec().ownMemoryAddress;
    int64_t available = tile.spec().memoryBytes;
    if (op.getBuffer()) {
      first = walker_[op.getByteOffset()];
      available = static_cast<int64_t>(op.getBuffer().getDefiningOp<BufferOp>().getBytes());
    }
    const int64_t end = first + descriptor.reachOfAllIterations() * kWordBytes;
    if (first % kWordBytes != 0)
      return refuse(op, "starts at byte {}, inside a word", first);
    if (first < 0 || end > available)
      return refuse(op, "covers bytes {} to {}, but {} has {}", first, end,
                    op.getBuffer() ? "its buffer" : tile.name(), available);
    return llvm::success();
  }

  LogicalResult check(DescriptorOp op, Tile tile) {
    const device::TileSpec &spec = tile.spec();
    const int64_t id = walker_[op.getId()];
    const Descriptor descriptor = walker_.descriptorOf(op);
    if (id < 0 || id >= spec.descriptors)
      return refuse(op, "{} has {} descriptors, so none is number {}", tile.name(),
                    spec.descriptors, id);
    if (const auto overflow = findOverflow(descriptor, tile.kind()))
      return refuse(op, "{}", *overflow);
    if (descriptor.length == 0)
      return refuse(op, "moves nothing");
    if (tile.kind() == TileKind::Core && descriptor.iteration.wrap > 1)
      return refuse(op, "iterates, which nobody has reported from a core; chain one for each slot");
    for (const auto &[used, lock] : {std::pair(descriptor.acquires, descriptor.acquireLock),
                                     {descriptor.releaseValue != 0, descriptor.releaseLock}})
      if (used && (lock < spec.ownLockId || lock >= spec.ownLockId + spec.locks))
        return refuse(op, "uses lock {}, but those of {} are {} to {}", lock, tile.name(),
                      spec.ownLockId, spec.ownLockId + spec.locks - 1);

    TileState &state = tiles_[tile];
    for (const auto &[channel, queue] : state.queues)
      if (llvm::any_of(queue, [&](const PendingTask &task) { return task.descriptors[id]; }))
        return refuse(op, "rewrites descriptor {} while {} may have a task on it", id,
                      channel.name());
    state.links[id] = descriptor.hasNext ? std::optional(descriptor.next) : std::nullopt;
    return checkBounds(op, tile, descriptor);
  }

  LogicalResult check(ChannelOpInterface op, Tile tile) {
    if (op.getChannel() >= tile.spec().channels)
      return refuse(op, "{} has {} channels each way, so none is number {}", tile.name(),
                    tile.spec().channels, op.getChannel());
    const Channel channel = walker_.channelOf(op);
    return llvm::TypeSwitch<mlir::Operation *, LogicalResult>(op)
        .Case<PushOp, AwaitOp, ResetOp>(
            [&](auto known) { return check(known, channel, tiles_[tile].queues[channel]); })
        .Default(failForLackOfACheck);
  }

  LogicalResult check(PushOp push, const Channel &channel, std::deque<PendingTask> &queue) {
    if (push.getRuns() < 1 || push.getRuns() > device::kMaxRuns)
      return refuse(push, "a task runs 1 to {} times, not {}", device::kMaxRuns, push.getRuns());
    if (push.getToken() && channel.tile.kind() != TileKind::Shim)
      return refuse(push, "only a shim's tokens reach the firmware");
    if (queue.size() == device::kQueueDepth)
      return refuse(push, "{} may already hold {} tasks, which fills its queue", channel.name(),
                    queue.size());
    PendingTask task{{}, push.getToken()};
    const auto &links = tiles_[channel.tile].links;
    for (std::optional<int64_t> id = walker_[push.getDescriptor()]; id; id = links.at(*id)) {
      if (!channel.reaches(static_cast<int>(*id)))
        return refuse(push, "{} cannot use descriptor {}", channel.name(), *id);
      if (!links.contains(*id))
        return refuse(push, "runs descriptor {}, which this job has not written", *id);
      task.loops = task.descriptors[*id];
      if (task.loops)
        break;
      task.descriptors.set(*id);
    }
    if (isSettingUp_ && !task.loops)
      return refuse(push, "starts a task that ends, so it cannot lie in an array.set_up");
    queue.push_back(task);
    return llvm::success();
  }

  LogicalResult check(AwaitOp wait, const Channel &channel, std::deque<PendingTask> &queue) {
    const auto awaited = std::ranges::find(queue, true, &PendingTask::issuesToken);
    if (awaited == queue.end())
      return refuse(wait, "no task of {} will issue a token", channel.name());
    queue.erase(queue.begin(), awaited + 1);
    if (queue.empty() && channel == overlay::resultPath(0).shim.on(channel.tile))
      endTasksTowardsDram(channel.tile.column);
    return llvm::success();
  }

  /// That the lengths agree is left to the simulator.
  void endTasksTowardsDram(int column) {
    const Tile memtile{column, device::kMemtileRow};
    for (int row = 0; row < device::kCoreRows; ++row) {
      const overlay::Path path = overlay::resultPath(row);
      for (const Channel &channel : {path.core.on({column, device::kFirstCoreRow + row}),
                                     path.memtileIn.on(memtile), path.memtileOut.on(memtile)})
        std::erase_if(tiles_[channel.tile].queues[channel],
                      [](const PendingTask &task) { return !task.loops; });
    }
  }

  static LogicalResult check(ResetOp reset, const Channel &channel,
                             std::deque<PendingTask> &queue) {
    if (channel.tile.kind() == TileKind::Shim)
      return refuse(reset, "a shim's channels have no reset");
    queue.clear();
    return llvm::success();
  }

  LogicalResult check(ScriptOp script, Tile tile) {
    if (tile.kind() != TileKind::Core)
      return refuse(script, "{} runs no script", tile.name());
    for (const core::Ring &ring : script.header().rings) {
      const int64_t end = ring.address + int64_t{ring.slots} * ring.slotBytes;
      if (ring.slots != 0 &&
          (ring.address < core::kFirstBufferAddress || end > tile.spec().memoryBytes))
        return refuse(script, "has a ring at bytes {} to {}, but buffers lie from {} to {}",
                      ring.address, end, core::kFirstBufferAddress, tile.spec().memoryBytes);
    }
    return assembleScript(script, walker_);
  }

  Walker walker_;
  std::map<Tile, TileState> tiles_;
  bool isSettingUp_ = false;
};

struct VerifyLimitsPass : impl::VerifyLimitsBase<VerifyLimitsPass> {
  void runOnOperation() override {
    for (ProgramOp program : getOperation().getOps<ProgramOp>())
      if (failed(Verifier().verify(program)) || failed(chooseKernelSets(program)))
        signalPassFailure();
    markAllAnalysesPreserved();
  }
};

} // namespace
} // namespace npuvae::array
