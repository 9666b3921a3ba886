// The array's address space, as the instruction stream sees it.
#pragma once

#include "device/xdna2.h"

namespace npuvae::device {

/// What an address names.
struct Register {
  enum class Kind : uint8_t { Memory, Descriptor, Lock, Control, Queue, Status, LockRequest };

  Kind kind;
  device::Tile tile;
  /// The byte offset, the descriptor, the lock, or the channel, counting S2MM before MM2S.
  int index;
  /// A descriptor's word, or the value that a request asks of its lock.
  int word = 0;

  /// Throws for an address that npuvae has no use for, such as a route's.
  static Register at(uint32_t address);

  /// Only a control, queue or status register has a channel.
  Channel channel() const;
};

} // namespace npuvae::device
