#pragma once

#include "runtime/sim/tile_state.h"

#include <deque>

namespace npuvae::sim {

/// One DMA channel: a queue of tasks, each a chain of descriptors that take a lock, move words
/// between memory and the stream, and release a lock.
class DmaChannel {
public:
  DmaChannel(device::Channel id, TileState &tile, const MappedBuffers &host)
      : id_(id), tile_(tile), host_(host) {}

  device::Channel id() const { return id_; }

  void push(const device::Task &task);
  /// Drops the queue. Throws if that strands data, which would corrupt the next job.
  void reset();
  void requireNothingInFlight() const;

  bool hasTasks() const { return !queue_.empty(); }
  uint32_t status() const;
  /// The descriptors of the tasks that have not finished.
  DescriptorSet descriptorsInUse() const;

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

private:
  struct QueuedTask {
    device::Task task;
    DescriptorSet descriptors;
  };

  void locate(const device::Descriptor &descriptor);
  void finishDescriptor();
  void requireNoFilledSlots();

  device::Channel id_;
  TileState &tile_;
  const MappedBuffers &host_;

  std::deque<QueuedTask> queue_;
  int tokens_ = 0;
  int finishedRuns_ = 0;
  int current_ = 0;

  std::byte *memory_ = nullptr;
  int64_t firstByte_ = 0;
  int64_t remaining_ = 0;
  std::array<int64_t, 4> position_{};
};

} // namespace npuvae::sim
