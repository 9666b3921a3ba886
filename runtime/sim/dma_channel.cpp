#include "runtime/sim/dma_channel.h"

#include "support/error.h"

#include <algorithm>
#include <cstring>

namespace npuvae::sim {

using namespace device;

void DmaChannel::writeControl(uint32_t value, uint32_t mask) {
  const uint32_t known = isShim() ? kControllerIdBits : kChannelResetBit;
  if (const uint32_t unknown = value & mask & ~known; unknown != 0)
    throw Error("the simulator does not implement control bits {:#x} of {}", unknown, id_.name());
  control_ = (control_ & ~mask) | (value & mask);
  unsetControlBits_ &= ~mask;
  if ((value & mask & kChannelResetBit) != 0)
    reset();
}

void DmaChannel::forget() {
  queue_.clear();
  finishedRuns_ = 0;
  remaining_ = 0;
  readLocks_.reset();
  unsetControlBits_ = kControlBits;
  // A shim has no reset, so every program has to leave it idle.
  mayHaveForeignTask_ = !isShim();
}

void DmaChannel::requireControlFor(const Task &task) const {
  if (unsetControlBits_ != 0)
    throw Error("unset register: this run has not written control bits {:#x} of {}",
                unsetControlBits_, id_.name());
  if ((control_ & kChannelResetBit) != 0)
    throw Error("{} is given a task while it is held in reset", id_.name());
  if (task.issuesToken && control_ != overlay::kShimControl)
    throw Error("the overlay routes tokens with controller id {}, but {} has {}",
                overlay::kShimControllerId, id_.name(), control_ >> kControllerIdShift);
}

/// Throws if one is unset. The channel may take it at once, so setting it later is too late.
LockSet DmaChannel::locksOf(const Descriptor &descriptor) const {
  LockSet locks;
  for (const auto &[isUsed, lock] : {std::pair(descriptor.acquires, descriptor.acquireLock),
                                     {descriptor.releaseValue != 0, descriptor.releaseLock}})
    if (isUsed)
      locks.set(&tile_.lock(lock) - tile_.locks().data());
  return locks;
}

void DmaChannel::push(const Task &task) {
  requireControlFor(task);
  if (queue_.size() == kQueueDepth)
    throw Error("queue overflow: {} already holds {} tasks, so the hardware would drop this one",
                id_.name(), kQueueDepth);
  QueuedTask queued{task};
  LockSet locks;
  for (int id = task.firstDescriptor;; id = tile_.descriptor(id).next) {
    if (!id_.reaches(id))
      throw Error("out of bounds: {} cannot use descriptor {}", id_.name(), id);
    if (queued.descriptors.test(id)) {
      if (isShim())
        throw Error("bad descriptor: the chain of {} loops, and a shim cannot be reset",
                    id_.name());
      queued.locksIfLoops = locks;
      break;
    }
    queued.descriptors.set(id);
    locks |= locksOf(tile_.descriptor(id));
    if (!tile_.descriptor(id).hasNext)
      break;
  }
  if (queue_.empty())
    current_ = task.firstDescriptor;
  queue_.push_back(queued);
}

void DmaChannel::requireNothingInFlight() const {
  if (isMoving() && (id_.direction == Direction::MM2S || remaining_ != descriptor().length))
    throw Error("stranded data: {} still has {} words of descriptor {} to move", id_.name(),
                remaining_, current_);
}

void DmaChannel::requireAllRead(LockSet locks) {
  locks &= readLocks_;
  readLocks_ &= ~locks;
  for (size_t lock = 0; locks.any(); locks.reset(lock++))
    if (locks.test(lock) && tile_.locks()[lock] != 0)
      throw Error("stranded data: {} has ended while lock {} says that a buffer is unread",
                  id_.name(), lock);
}

// A reader acquires, and a writer releases, the lock that counts a ring's filled slots.
void DmaChannel::requireNoFilledSlots() {
  const DescriptorSet inUse = descriptorsInUse();
  const bool reads = id_.direction == Direction::MM2S;
  for (int id = 0; id < id_.tile.spec().descriptors; ++id) {
    if (!inUse.test(id))
      continue;
    const Descriptor &used = tile_.descriptor(id);
    const bool counts = reads ? used.acquires : used.releaseValue != 0;
    if (const int64_t lock = reads ? used.acquireLock : used.releaseLock;
        counts && tile_.lock(lock) != 0)
      throw Error("stranded data: {} is reset while lock {} says that a buffer is unread",
                  id_.name(), lock);
  }
}

void DmaChannel::reset() {
  requireNothingInFlight();
  requireNoFilledSlots();
  mayHaveForeignTask_ = false;
  queue_.clear();
  finishedRuns_ = 0;
  remaining_ = 0;
}

uint32_t DmaChannel::status() const {
  return queue_.empty() ? 0 : kStatusRunningBit | (queue_.size() - 1) << kStatusQueueSizeShift;
}

DescriptorSet DmaChannel::descriptorsInUse() const {
  DescriptorSet inUse;
  for (const QueuedTask &queued : queue_)
    inUse |= queued.descriptors;
  return inUse;
}

LockSet DmaChannel::locksOfLoops() const {
  LockSet locks;
  for (const QueuedTask &queued : queue_)
    locks |= queued.locksIfLoops;
  return locks;
}

void DmaChannel::locate(const Descriptor &descriptor) {
  const auto &iteration = descriptor.iteration;
  int64_t offset = (descriptor.address + iteration.current * iteration.step) * kWordBytes;
  MappedBuffer memory{};
  const char *place = "its memory";
  if (id_.tile.kind() != TileKind::Shim) {
    memory = {std::ssize(tile_.memory()), tile_.memory().data()};
    offset -= id_.tile.spec().ownMemoryAddress;
  } else if (const int64_t argument = (offset >> kHostBufferShift) - 1;
             argument >= 0 && argument < overlay::kMaxArguments) {
    memory = host_[argument];
    offset -= deviceAddressOf(argument);
    place = std::array{"the input", "the output", "the scratch", "the weights",
                       "the fifth argument"}[argument];
  } else {
    place = "no host buffer";
  }
  const int64_t end = offset + descriptor.reach() * kWordBytes;
  if (offset < 0 || end > memory.bytes)
    throw Error("out of bounds: descriptor {} of {} covers bytes {} to {} of {} ({} bytes)",
                current_, id_.name(), offset, end, place, memory.bytes);
  memory_ = memory.data;
  firstByte_ = offset;
}

bool DmaChannel::prepare() {
  if (isMoving() || queue_.empty())
    return isMoving();
  Descriptor &next = tile_.descriptor(current_);
  if (next.acquires) {
    int &lock = tile_.lock(next.acquireLock);
    if (next.acquireValue < 0 ? lock < -next.acquireValue : lock != next.acquireValue)
      return false;
    lock += std::min<int64_t>(next.acquireValue, 0);
  }
  locate(next);
  remaining_ = next.length;
  position_ = {};
  next.iteration.current = (next.iteration.current + 1) % next.iteration.wrap;
  return true;
}

void DmaChannel::transfer(std::span<std::byte> stream) {
  const auto dimensions = descriptor().dimensions;
  const int64_t allWords = std::ssize(stream) / kWordBytes;
  for (int64_t words = allWords; words > 0;) {
    int64_t offset = 0;
    for (size_t d = 0; d < dimensions.size(); ++d)
      offset += position_[d] * dimensions[d].step;
    int64_t run = dimensions[0].step == 1 ? words : 1;
    if (dimensions[0].wrap != 0)
      run = std::min(run, dimensions[0].wrap - position_[0]);

    std::byte *inMemory = memory_ + firstByte_ + offset * kWordBytes;
    if (id_.direction == Direction::MM2S)
      std::memcpy(stream.data(), inMemory, run * kWordBytes);
    else
      std::memcpy(inMemory, stream.data(), run * kWordBytes);
    stream = stream.subspan(run * kWordBytes);
    words -= run;

    position_[0] += run;
    for (size_t d = 0; position_[d] == dimensions[d].wrap; ++position_[++d])
      position_[d] = 0;
  }
  pass(allWords);
}

void DmaChannel::pass(int64_t words) {
  remaining_ -= words;
  if (remaining_ == 0)
    finishDescriptor();
}

void DmaChannel::finishDescriptor() {
  const Descriptor &finished = descriptor();
  if (finished.releaseValue != 0) {
    int &lock = tile_.lock(finished.releaseLock);
    lock += finished.releaseValue;
    if (lock < 0 || lock > kMaxLockValue)
      throw Error("lock overflow: {} takes lock {} to {}", id_.name(), finished.releaseLock, lock);
  }
  if (finished.hasNext) {
    current_ = finished.next;
    return;
  }
  if (++finishedRuns_ == queue_.front().task.runs) {
    tokens_ += queue_.front().task.issuesToken ? 1 : 0;
    if (id_.direction == Direction::MM2S && finished.acquires && finished.acquireValue < 0)
      readLocks_.set(finished.acquireLock - id_.tile.spec().ownLockId);
    finishedRuns_ = 0;
    queue_.pop_front();
  }
  if (!queue_.empty())
    current_ = queue_.front().task.firstDescriptor;
}

} // namespace npuvae::sim
