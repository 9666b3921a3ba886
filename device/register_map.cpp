#include "device/register_map.h"

#include "support/error.h"

namespace npuvae::device {

Register Register::at(uint32_t address) {
  const Tile tile = Tile::at(address);
  if (!tile.exists() || address % kWordBytes != 0)
    throw Error("out of bounds: the array has no register at {:#010x}", address);
  const TileSpec &spec = tile.spec();
  const uint32_t offset = address & kTileOffsetMask;
  if (offset < spec.memoryBytes)
    return {Kind::Memory, tile, static_cast<int>(offset)};

  // Offsets below a block wrap around to numbers far above it.
  const uint32_t inDescriptors = offset - spec.descriptorRegisters;
  const auto word = static_cast<int>(inDescriptors % kDescriptorRegisterStride / kWordBytes);
  if (inDescriptors < spec.descriptors * kDescriptorRegisterStride && word < spec.descriptorWords)
    return {Kind::Descriptor, tile, static_cast<int>(inDescriptors / kDescriptorRegisterStride),
            word};
  const uint32_t inLocks = offset - spec.lockRegisters;
  if (inLocks < spec.locks * kLockRegisterStride && inLocks % kLockRegisterStride == 0)
    return {Kind::Lock, tile, static_cast<int>(inLocks / kLockRegisterStride)};

  for (int index = 0; index < 2 * spec.channels; ++index) {
    const Channel channel{tile, Direction(index / spec.channels), index % spec.channels};
    if (address == channel.controlRegister())
      return {Kind::Control, tile, index};
    if (address == channel.queueRegister())
      return {Kind::Queue, tile, index};
    if (address == channel.statusRegister())
      return {Kind::Status, tile, index};
  }
  const uint32_t inRequests = offset - spec.lockRequests;
  if (const uint32_t value = (inRequests % kLockRequestStride - kAcquireRequests) / kWordBytes;
      inRequests < spec.locks * kLockRequestStride && value <= kMaxLockValue)
    return {Kind::LockRequest, tile, static_cast<int>(inRequests / kLockRequestStride),
            static_cast<int>(value)};
  throw Error("npuvae does not implement register {:#x} of {}", offset, tile.name());
}

Channel Register::channel() const {
  const int channels = tile.spec().channels;
  return {tile, Direction(index / channels), index % channels};
}

} // namespace npuvae::device
