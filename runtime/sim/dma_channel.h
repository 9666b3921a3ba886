#pragma once

#include "runtime/sim/tile_state.h"

#include <deque>

namespace npuvae::sim {

/// One DMA channel: a queue of tasks, each a chain of descriptors that take a lock, move words
/// between memory and the stream, and release a lock.
class DmaChannel {
public:
  DmaChannel(device::Channel id, TileState &tile, const MappedBuffers &host)
      : id_(id), tile_(tile), host_(host), control_(isShim() ? overlay::kShimControl : 0) {}

  device::Channel id() const { return id_; }

  void push(const device::Task &task);
  /// A reset drops the queue, and throws if that strands data, which would corrupt the next job.
  void writeControl(uint32_t value, uint32_t mask);
  /// Leaves the channel as another program might: with any modes, and perhaps with a task.
  void forget();
  bool mayHaveForeignTask() const { return mayHaveForeignTask_; }
  void requireNothingInFlight() const;
  /// Throws if a task that has ended read by one of these locks, and left a buffer unread.
  void requireAllRead(LockSet locks);

  bool hasTasks() const { return !queue_.empty(); }
  uint32_t status() const;
  /// The descriptors of the tasks that have not finished.
  DescriptorSet descriptorsInUse() const;
  /// The locks of the tasks that never will, counted from the tile's first.
  LockSet locksOfLoops() const;

  int tokens() const { return tokens_; }
  void takeToken() { --tokens_; }

  /// Whether words can move now. Takes the next descriptor's lock if it must and can.
  bool prepare();
  /// Whether the last prepare() succeeded.
  bool isMoving() const { return remaining_ > 0; }
  int64_t remainingWords() const { return remaining_; }
  /// The descriptor that is moving or waits for its lock. Needs a task.
  const device::Descriptor &descriptor() const { return tile_.descriptor(current_); }
  int descriptorId() const { return current_; }

  /// Moves whole words, at most remainingWords(), to or from `stream` as the direction says.
  void transfer(std::span<std::byte> stream);
  /// Counts words as moved, and leaves memory alone.
  void pass(int64_t words);
  /// For the cycle model, which goes round a chain that loops by itself.
  void skipTo(int descriptor, int64_t remainingWords) {
    current_ = descriptor;
    remaining_ = remainingWords;
  }

private:
  struct QueuedTask {
    device::Task task;
    DescriptorSet descriptors;
    LockSet locksIfLoops;
  };

  bool isShim() const { return id_.tile.kind() == device::TileKind::Shim; }
  void requireControlFor(const device::Task &task) const;
  LockSet locksOf(const device::Descriptor &descriptor) const;
  void reset();
  void locate(const device::Descriptor &descriptor);
  void finishDescriptor();
  void requireNoFilledSlots();

  device::Channel id_;
  TileState &tile_;
  const MappedBuffers &host_;

  uint32_t control_;
  uint32_t unsetControlBits_ = 0;
  bool mayHaveForeignTask_ = false;

  std::deque<QueuedTask> queue_;
  /// Those that the last descriptors of ended tasks acquired before they read.
  LockSet readLocks_;
  int tokens_ = 0;
  int finishedRuns_ = 0;
  int current_ = 0;

  std::byte *memory_ = nullptr;
  int64_t firstByte_ = 0;
  int64_t remaining_ = 0;
  std::array<int64_t, 4> position_{};
};

} // namespace npuvae::sim
