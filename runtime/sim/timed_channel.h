#pragma once

#include "runtime/sim/dma_channel.h"
#include "runtime/sim/timed_core.h"

namespace npuvae::sim {

/// A DMA channel that moves no data. Nearly all descriptors are passed in chains that loop, where
/// only a reset changes anything but the place in the chain. So such a chain is checked once and
/// then followed here, while the DmaChannel stands still. All else is left to the DmaChannel.
class TimedChannel {
public:
  static constexpr int kNoLock = -1;

  /// `core` is that of the tile, or null.
  TimedChannel(DmaChannel &dma, TileState &tile, const TimedCore *core)
      : locks_(tile.locks().data()), core_(core), dma_(dma), tile_(tile) {}

  bool isMoving() const { return remaining_ > 0; }
  int64_t remainingWords() const { return remaining_; }

  /// Takes the next descriptor's lock, if there is a descriptor and it can. It must not be moving.
  bool prepare() {
    if (!loops_)
      return prepareInDma();
    if (link_.acquireLock != kNoLock) {
      if (locks_[link_.acquireLock] < link_.takes)
        return false;
      locks_[link_.acquireLock] -= link_.takes;
    }
    remaining_ = link_.words;
    return true;
  }

  /// The lock that prepare() has taken or failed to take, or kNoLock. It counts from the tile's
  /// own.
  int acquiredLock() const { return link_.acquireLock; }

  /// Counts words as moved. Gives the lock that this releases, or kNoLock.
  int pass(int64_t words) {
    const int lock = link_.releaseLock;
    if (loops_ && remaining_ > words) {
      remaining_ -= words;
      return kNoLock;
    }
    if (!loops_ || (lock != kNoLock && locks_[lock] + link_.gives > device::kMaxLockValue))
      return passInDma(words);
    if (lock != kNoLock)
      locks_[lock] += link_.gives;
    remaining_ = 0;
    if (link_.next != kItself)
      link_ = chain_[link_.next];
    return lock;
  }

  /// Brings the DmaChannel up to date. It is in charge until the next prepare().
  void handBack();

private:
  static constexpr uint8_t kItself = 0xFF;

  /// What matters of a descriptor here.
  struct Link {
    int32_t words = 0;
    int16_t acquireLock = kNoLock;
    int16_t takes = 0;
    int16_t releaseLock = kNoLock;
    int16_t gives = 0;
    uint8_t descriptor = 0;
    /// An index into the chain, or kItself.
    uint8_t next = 0;
  };

  bool prepareInDma();
  int passInDma(int64_t words);
  Link linkOf(int id) const;
  bool isPlain(const device::Descriptor &descriptor) const;
  bool findLoop();

  int64_t remaining_ = 0;
  Link link_;
  bool loops_ = false;
  int *locks_;
  std::vector<Link> chain_;

  const TimedCore *core_;
  DmaChannel &dma_;
  TileState &tile_;
};

} // namespace npuvae::sim
