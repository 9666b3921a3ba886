#include "runtime/sim/deadlock.h"

#include "runtime/sim/registers.h"

#include <fmt/format.h>

#include <set>

namespace npuvae::sim {
namespace {

using namespace device;

using Party = std::variant<std::monostate, DmaChannel *, Core *>;

struct Wait {
  std::string text;
  /// Who could end the wait.
  Party on;
};

class WaitGraph {
public:
  explicit WaitGraph(ArrayState &array) : array_(array) {}

  Wait ofFirmware(const Firmware &firmware) const {
    const std::string who = fmt::format("the instruction at byte {}", firmware.byteOffset());
    if (const auto *wait = std::get_if<AwaitToken>(&firmware.pending())) {
      DmaChannel *channel = findMissingToken(array_, *wait);
      return {fmt::format("{} waits for a token from {}", who, channel->id().name()), channel};
    }
    const auto &poll = std::get<MaskPoll>(firmware.pending());
    const Register polled = Register::at(poll.address);
    if (polled.kind == Register::Kind::Lock)
      return forLock(who, polled.tile, polled.index, poll.value);
    if (polled.kind == Register::Kind::LockRequest)
      return forLock(who, polled.tile, polled.index, polled.word);
    Wait wait{fmt::format("{} polls register {:#x} of {}", who, poll.address & kTileOffsetMask,
                          polled.tile.name()),
              {}};
    if (polled.kind == Register::Kind::Status)
      wait.on = &array_.channels(polled.tile)[polled.index];
    return wait;
  }

  Wait operator()(DmaChannel *channel) const {
    const Channel id = channel->id();
    if (!channel->hasTasks())
      return {id.name() + " has no task", {}};
    if (!channel->isMoving()) {
      const Descriptor &descriptor = channel->descriptor();
      return forLock(fmt::format("{} at descriptor {}", id.name(), channel->descriptorId()),
                     id.tile, descriptor.acquireLock - id.tile.spec().ownLockId,
                     std::abs(descriptor.acquireValue));
    }
    const Stream &stream = *array_.streamOf(*channel);
    DmaChannel *peer = stream.source;
    for (auto sink = stream.sinks.begin(); peer->isMoving(); ++sink)
      peer = *sink;
    return {fmt::format("{} waits for {} to {} {} more words", id.name(), peer->id().name(),
                        peer == stream.source ? "send" : "accept", channel->remainingWords()),
            peer};
  }

  Wait operator()(Core *core) const {
    if (!core->program.runsScript())
      return {core->tile.name() + " has no script to run", {}};
    return forLock(core->tile.name(), core->tile, core->hardware.awaitedLock(), 1);
  }

  Wait operator()(std::monostate) const { return {}; }

private:
  Wait forLock(const std::string &who, Tile tile, int lock, int64_t value) const {
    if (isUnset(array_.tile(tile).locks()[lock]))
      return {fmt::format("{} waits for lock {} of {}, which this run has not set", who, lock,
                          tile.name()),
              {}};
    return {fmt::format("{} waits for lock {} of {} to reach {} from {}", who, lock, tile.name(),
                        value, array_.tile(tile).locks()[lock]),
            releaserOf(tile, lock)};
  }

  Party releaserOf(Tile tile, int lock) const {
    for (DmaChannel &channel : array_.channels(tile)) {
      const DescriptorSet inUse = channel.descriptorsInUse();
      for (int id = 0; id < tile.spec().descriptors; ++id) {
        if (!inUse.test(id))
          continue;
        const Descriptor &descriptor = array_.tile(tile).descriptor(id);
        if (descriptor.releaseValue > 0 && descriptor.releaseLock == tile.spec().ownLockId + lock)
          return &channel;
      }
    }
    if (tile.kind() == TileKind::Core)
      return &array_.core(tile);
    return {};
  }

  ArrayState &array_;
};

} // namespace

std::string describeDeadlock(ArrayState &array, const Firmware &firmware) {
  const WaitGraph graph(array);
  std::string text = "deadlock:";
  std::set<Party> seen{Party{}};
  for (Wait wait = graph.ofFirmware(firmware);; wait = std::visit(graph, wait.on)) {
    text += "\n  " + wait.text;
    if (!seen.insert(wait.on).second)
      return text;
  }
}

} // namespace npuvae::sim
