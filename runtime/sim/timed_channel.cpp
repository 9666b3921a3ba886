#include "runtime/sim/timed_channel.h"

namespace npuvae::sim {
namespace {

/// Whether the descriptor takes only what the core gives, and gives only what the core takes.
bool servesRing(const device::Descriptor &descriptor, core::Fifo fifo) {
  return (!descriptor.acquires ||
          (descriptor.acquireLock == core::dmaLock(fifo) && descriptor.acquireValue < 0)) &&
         (descriptor.releaseValue == 0 ||
          (descriptor.releaseLock == core::coreLock(fifo) && descriptor.releaseValue > 0));
}

core::Fifo fifoOf(device::Channel channel) {
  if (channel.direction == device::Direction::MM2S)
    return core::Fifo::Results;
  return channel.number == 0 ? core::Fifo::Activations : core::Fifo::Weights;
}

} // namespace

TimedChannel::Link TimedChannel::linkOf(int id) const {
  const device::Descriptor &descriptor = tile_.descriptor(id);
  if (core_ && !servesRing(descriptor, fifoOf(dma_.id())))
    core_->requireInStep();
  const auto own = [&](bool isUsed, int64_t lock) {
    return static_cast<int16_t>(isUsed ? lock - tile_.tile().spec().ownLockId : kNoLock);
  };
  return {.words = static_cast<int32_t>(descriptor.length),
          .acquireLock = own(descriptor.acquires, descriptor.acquireLock),
          .takes = static_cast<int16_t>(-descriptor.acquireValue),
          .releaseLock = own(descriptor.releaseValue != 0, descriptor.releaseLock),
          .gives = static_cast<int16_t>(descriptor.releaseValue),
          .descriptor = static_cast<uint8_t>(id)};
}

/// Whether it counts with its tile's locks, and stays in its tile's memory in every iteration.
bool TimedChannel::isPlain(const device::Descriptor &descriptor) const {
  const device::TileSpec &spec = tile_.tile().spec();
  const auto isOwn = [&](int64_t lock) {
    return lock >= spec.ownLockId && lock < spec.ownLockId + spec.locks;
  };
  const int64_t first = descriptor.address - spec.ownMemoryAddress / device::kWordBytes;
  const int64_t end = first + descriptor.reachOfAllIterations();
  return first >= 0 && end * device::kWordBytes <= spec.memoryBytes &&
         (!descriptor.acquires || (descriptor.acquireValue < 0 && isOwn(descriptor.acquireLock))) &&
         (descriptor.releaseValue == 0 ||
          (descriptor.releaseValue > 0 && isOwn(descriptor.releaseLock)));
}

/// Whether plain descriptors lead back to the current one. They are then the chain.
bool TimedChannel::findLoop() {
  chain_.clear();
  int id = dma_.descriptorId();
  do {
    const device::Descriptor &descriptor = tile_.descriptor(id);
    if (!descriptor.hasNext || std::ssize(chain_) == tile_.tile().spec().descriptors ||
        !isPlain(descriptor))
      return false;
    chain_.push_back(linkOf(id));
    chain_.back().next = static_cast<uint8_t>(chain_.size());
    id = static_cast<int>(descriptor.next);
  } while (id != dma_.descriptorId());
  chain_.back().next = chain_.size() == 1 ? kItself : 0;
  return true;
}

bool TimedChannel::prepareInDma() {
  if (!dma_.hasTasks()) {
    link_ = {};
    return false;
  }
  if (tile_.tile().kind() != device::TileKind::Shim && !dma_.isMoving() && findLoop()) {
    loops_ = true;
    link_ = chain_.front();
    return prepare();
  }
  link_ = linkOf(dma_.descriptorId());
  const bool moves = dma_.prepare();
  remaining_ = dma_.remainingWords();
  return moves;
}

int TimedChannel::passInDma(int64_t words) {
  handBack();
  dma_.pass(words);
  remaining_ = dma_.remainingWords();
  return isMoving() ? kNoLock : link_.releaseLock;
}

void TimedChannel::handBack() {
  if (std::exchange(loops_, false))
    dma_.skipTo(link_.descriptor, remaining_);
  remaining_ = 0;
}

} // namespace npuvae::sim
