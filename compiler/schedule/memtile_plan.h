// What a memtile does during a job. Its channels loop over fixed descriptor chains, paced by locks
// alone, so the instruction stream sets them up once however many tiles pass through.
#pragma once

#include "compiler/schedule/pattern.h"
#include "device/overlay.h"

namespace npuvae::schedule {

struct MemtileProgram {
  /// A channel runs its descriptors in turn, and then from the first again.
  struct Chain {
    overlay::Port port;
    std::vector<device::Descriptor> descriptors;
  };

  std::vector<int> initialLocks;
  std::vector<Chain> chains;
  int64_t usedBytes = 0;
};

/// Collects what each channel moves during one tile, in order.
class MemtilePlan {
public:
  using BufferId = int;

  /// Slots that one channel fills in turn and another reads `reads` times each.
  BufferId addRing(int64_t slotBytes, int slots, int reads = 1);

  /// A buffer that the four cores fill, a quarter each, and that is then read `reads` times. It
  /// needs no lock against early writes, because they answer input that follows the last read.
  BufferId addStaging(int64_t bytes, int reads);

  void write(overlay::Port port, BufferId buffer, const Pattern &pattern, int64_t offsetBytes = 0);
  void read(overlay::Port port, BufferId buffer, const Pattern &pattern);

  /// Gives nothing if the memtile lacks the memory, the locks or the descriptors.
  std::optional<MemtileProgram> assign() const;

private:
  struct Buffer {
    int64_t address;
    int64_t slotBytes;
    int slots;
    int reads;
    bool isStaging;
    /// A staging buffer has no free lock.
    int freeLock;
    int fullLock;
    int readsSoFar = 0;
  };

  struct Move {
    BufferId buffer;
    int64_t offsetBytes;
    Pattern pattern;
    int acquires;
    int releases;
    bool endsSlot;

    friend bool operator==(const Move &, const Move &) = default;
  };

  struct Sequence {
    overlay::Port port;
    std::vector<Move> moves;
  };

  BufferId add(int64_t slotBytes, int slots, int reads, bool isStaging);
  void append(overlay::Port port, Move move);
  std::optional<device::Descriptor> describeMove(std::span<const Move> cycle, size_t index,
                                                 device::Direction direction) const;

  std::vector<Buffer> buffers_;
  int64_t usedBytes_ = 0;
  std::vector<int> initialLocks_;
  std::vector<Sequence> sequences_;
};

} // namespace npuvae::schedule
