// The XDNA2 array (AIE2P) as the compiler and the simulator both see it. Sizes, field widths and
// register offsets are those of Xilinx/aie-rt, global/xaie2pgbl_params.h and xaie2pgbl_reginit.c.
#pragma once

#include <compare>
#include <cstdint>
#include <string>

namespace npuvae::device {

constexpr int kColumns = 8;
constexpr int kShimRow = 0;
constexpr int kMemtileRow = 1;
constexpr int kFirstCoreRow = 2;
constexpr int kCoreRows = 4;
constexpr int kRows = kFirstCoreRow + kCoreRows;

/// DMAs address, step and count in words.
constexpr int64_t kWordBytes = 4;
/// Tasks per channel. The running one is counted, in case the hardware counts it too.
constexpr int kQueueDepth = 4;
constexpr int kMaxRuns = 256;
constexpr int kMaxIterations = 64;
constexpr int kMaxLockValue = 63;
/// An offset into a run's argument is one 32-bit word of the instruction stream.
constexpr int64_t kMaxHostBufferBytes = int64_t{1} << 32;
/// Runs take the scratch a stretch at a time, so only memory bounds it: that of a Ryzen AI Max.
constexpr int64_t kMaxScratchBytes = int64_t{128} << 30;
/// The driver's heap for instruction buffers (amd/xdna-driver, aie2_pci.h).
constexpr int64_t kInstructionHeapBytes = int64_t{64} << 20;

enum class TileKind : uint8_t { Shim, Memtile, Core };

/// S2MM writes a stream to memory; MM2S reads memory onto a stream.
enum class Direction : uint8_t { S2MM, MM2S };

struct TileSpec {
  const char *name;
  int64_t memoryBytes;
  int locks;
  int descriptors;
  int descriptorWords;
  /// In each direction.
  int channels;
  int dimensions;
  int64_t maxWrap;
  int64_t maxStep;
  /// A memtile's descriptors also reach its neighbours, so its own memory and locks are offset.
  int64_t ownMemoryAddress;
  int ownLockId;

  uint32_t descriptorRegisters;
  uint32_t lockRegisters;
  uint32_t lockRequests;
  /// Indexed by Direction.
  uint32_t controlRegisters[2];
  uint32_t statusRegisters[2];
};

const TileSpec &specOf(TileKind kind);

struct Tile {
  int column;
  int row;

  static Tile at(uint32_t address) {
    return {static_cast<int>(address >> 25), static_cast<int>(address >> 20 & 0x1F)};
  }

  bool exists() const { return column >= 0 && column < kColumns && row >= 0 && row < kRows; }
  int index() const { return column * kRows + row; }
  TileKind kind() const { return row < kFirstCoreRow ? TileKind(row) : TileKind::Core; }
  const TileSpec &spec() const { return specOf(kind()); }
  /// Such as "memtile (3,1)".
  std::string name() const;

  uint32_t address(uint32_t offset) const { return column << 25 | row << 20 | offset; }
  uint32_t descriptorRegister(int id) const;
  uint32_t lockRegister(int id) const;
  /// Reading this gives 1 if the lock has exactly that value, and else 0.
  uint32_t lockRequest(int id, int value) const;

  friend auto operator<=>(const Tile &, const Tile &) = default;
};

struct Channel {
  Tile tile;
  Direction direction;
  int number;

  /// Such as "memtile (3,1) MM2S 0".
  std::string name() const;

  /// A memtile's even channels reach the lower half of its descriptors, the odd ones the upper.
  int firstDescriptor() const;
  int descriptorCount() const;
  bool reaches(int descriptor) const;

  uint32_t controlRegister() const;
  uint32_t queueRegister() const { return controlRegister() + 4; }
  uint32_t statusRegister() const;

  friend auto operator<=>(const Channel &, const Channel &) = default;
};

constexpr uint32_t kTileOffsetMask = 0xFFFFF;
constexpr uint32_t kDescriptorRegisterStride = 0x20;
constexpr uint32_t kLockRegisterStride = 0x10;
constexpr uint32_t kLockRequestStride = 0x400;
/// The lower half of a lock's requests release it, and the upper half acquire it.
constexpr uint32_t kAcquireRequests = 0x200;
/// The fields of a channel's control register. Those without a name here choose modes.
constexpr uint32_t kControlBits = 0x3FF1E;
constexpr int kControllerIdShift = 8;
constexpr uint32_t kControllerIdBits = 0xFFU << kControllerIdShift;
/// In the control register of a core's or memtile's channel. A shim channel has no reset.
constexpr uint32_t kChannelResetBit = 0x2;
constexpr uint32_t kStatusRunningBit = 1U << 19;
constexpr int kStatusQueueSizeShift = 20;

/// What a write to a channel's queue register starts: a descriptor chain, run `runs` times.
struct Task {
  int firstDescriptor;
  int runs = 1;
  bool issuesToken = false;

  uint32_t encode() const;
  static Task decode(uint32_t word);

  friend bool operator==(const Task &, const Task &) = default;
};

} // namespace npuvae::device
