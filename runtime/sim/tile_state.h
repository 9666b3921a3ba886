#pragma once

#include "device/descriptor.h"
#include "device/overlay.h"

#include <bitset>
#include <memory>
#include <vector>

namespace npuvae::sim {

/// The run's arguments. Those that it lacks are empty.
using HostBuffers = std::array<std::span<std::byte>, overlay::kMaxArguments>;

/// A host buffer as the shims reach it. The cycle model moves no data, so it gives only the size.
struct MappedBuffer {
  int64_t bytes;
  std::byte *data = nullptr;
};
using MappedBuffers = std::array<MappedBuffer, overlay::kMaxArguments>;

/// Where the simulated IOMMU maps a host buffer. Nothing is mapped at 0, so a descriptor that was
/// never patched is out of bounds.
constexpr int kHostBufferShift = 40;
constexpr int64_t deviceAddressOf(int64_t argument) {
  return (argument + 1) << kHostBufferShift;
}

/// Memory is not cleared on the NPU. These bytes are a NaN in every number format.
constexpr std::byte kPoison{0xFF};

/// A lock that nothing has set. No acquire succeeds on it, however often it is released.
constexpr int kUnsetLock = -(1 << 30);
constexpr bool isUnset(int lock) {
  return lock < kUnsetLock / 2;
}

using LockSet = std::bitset<64>;
using DescriptorSet = std::bitset<48>;

/// A tile's memory, locks and descriptor registers.
class TileState {
public:
  explicit TileState(device::Tile tile);

  device::Tile tile() const { return tile_; }
  std::span<std::byte> memory();
  std::span<int> locks() { return locks_; }

  /// Poisons all that loading the overlay again would not put back as it is.
  void forget();

  /// The lock that a descriptor of this tile calls `id`. Throws if it is unset.
  int &lock(int64_t id);

  uint32_t descriptorWord(int id, int word) const;
  void setDescriptorWord(int id, int word, uint32_t value);

  /// Throws if the registers hold no valid descriptor. The DMA updates its iteration in place.
  device::Descriptor &descriptor(int id);

private:
  struct alignas(64) Line {
    std::byte bytes[64];
  };

  /// `decoded` is the truth while it exists.
  struct Registers {
    device::DescriptorWords words{};
    std::optional<device::Descriptor> decoded;
    /// A bit for each word.
    unsigned unset = 0;
  };

  device::Tile tile_;
  std::vector<Line> memory_;
  std::vector<int> locks_;
  std::vector<Registers> descriptors_;
};

} // namespace npuvae::sim
