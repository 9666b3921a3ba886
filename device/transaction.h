// TXN v0.1, the instruction stream that the NPU's firmware executes, one instruction at a time.
#pragma once

#include "device/xdna2.h"

#include <array>
#include <cstddef>
#include <span>
#include <variant>
#include <vector>

namespace npuvae::device {

struct Write {
  uint32_t address;
  uint32_t value;

  friend bool operator==(const Write &, const Write &) = default;
};

struct BlockWrite {
  uint32_t address;
  std::vector<uint32_t> words;

  friend bool operator==(const BlockWrite &, const BlockWrite &) = default;
};

struct MaskWrite {
  uint32_t address;
  uint32_t value;
  uint32_t mask;

  friend bool operator==(const MaskWrite &, const MaskWrite &) = default;
};

/// Waits until the masked register equals the value.
struct MaskPoll {
  uint32_t address;
  uint32_t value;
  uint32_t mask;

  friend bool operator==(const MaskPoll &, const MaskPoll &) = default;
};

/// Waits for one completion token from the channel in each of `columns` adjacent columns.
struct AwaitToken {
  Channel channel;
  int columns = 1;

  friend bool operator==(const AwaitToken &, const AwaitToken &) = default;
};

/// Points a shim descriptor into a host buffer. `address` is that of the descriptor's word 1.
struct PatchAddress {
  uint32_t address;
  uint32_t argument;
  uint32_t byteOffset;

  friend bool operator==(const PatchAddress &, const PatchAddress &) = default;
};

/// A no-op, a preemption point or a timer record: read from others' streams, never written.
struct Marker {
  friend bool operator==(const Marker &, const Marker &) = default;
};

using Instruction =
    std::variant<Write, BlockWrite, MaskWrite, MaskPoll, AwaitToken, PatchAddress, Marker>;

int64_t sizeInBytes(const Instruction &instruction);

/// Drops the tasks of a core's or memtile's channel, and clears its modes.
inline std::array<Write, 2> resetOf(const Channel &channel) {
  return {{{channel.controlRegister(), kChannelResetBit}, {channel.controlRegister(), 0}}};
}

/// Waits until a lock has exactly this value, by polling a request as aie-rt's XAie_LockAcquire
/// does. AMD's streams poll such requests in memtiles, but none was found in a core.
inline MaskPoll waitForLock(Tile tile, int lock, int value) {
  return {tile.lockRequest(lock, value), 1, 1};
}

class TransactionWriter {
public:
  TransactionWriter();

  void append(const Instruction &instruction);
  int64_t sizeInBytes() const { return std::ssize(words_) * kWordBytes; }
  std::vector<std::byte> finish() const;

private:
  std::vector<uint32_t> words_;
};

/// Throws an Error that gives the byte offset of whatever is malformed.
class TransactionReader {
public:
  explicit TransactionReader(std::span<const std::byte> stream);

  bool atEnd() const { return remaining_ == 0; }
  /// The instruction that next() will return starts here.
  int64_t byteOffset() const { return offset_; }
  Instruction next();

private:
  uint32_t word(int64_t index) const;
  void skip(int64_t bytes, int64_t atLeast);

  std::span<const std::byte> stream_;
  int64_t offset_ = 0;
  uint32_t remaining_ = 0;
};

} // namespace npuvae::device
