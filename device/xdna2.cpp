#include "device/xdna2.h"

#include <fmt/format.h>

namespace npuvae::device {
namespace {

constexpr TileSpec kSpecs[] = {
    {.name = "shim",
     .memoryBytes = 0,
     .locks = 16,
     .descriptors = 16,
     .descriptorWords = 8,
     .channels = 2,
     .dimensions = 3,
     .maxWrap = 1023,
     .maxStep = 1 << 20,
     .descriptorRegisters = 0x1D000,
     .lockRegisters = 0x14000,
     .lockRequests = 0x40000,
     .controlRegisters = {0x1D200, 0x1D210},
     .statusRegisters = {0x1D220, 0x1D228}},
    {.name = "memtile",
     .memoryBytes = 512 << 10,
     .locks = 64,
     .descriptors = 48,
     .descriptorWords = 8,
     .channels = 6,
     .dimensions = 4,
     .maxWrap = 1023,
     .maxStep = 1 << 17,
     .ownMemoryAddress = 0x80000,
     .ownLockId = 64,
     .descriptorRegisters = 0xA0000,
     .lockRegisters = 0xC0000,
     .lockRequests = 0xD0000,
     .controlRegisters = {0xA0600, 0xA0630},
     .statusRegisters = {0xA0660, 0xA0680}},
    {.name = "core",
     .memoryBytes = 64 << 10,
     .locks = 16,
     .descriptors = 16,
     .descriptorWords = 6,
     .channels = 2,
     .dimensions = 3,
     .maxWrap = 255,
     .maxStep = 1 << 13,
     .descriptorRegisters = 0x1D000,
     .lockRegisters = 0x1F000,
     .lockRequests = 0x40000,
     .controlRegisters = {0x1DE00, 0x1DE10},
     .statusRegisters = {0x1DF00, 0x1DF10}},
};

} // namespace

const TileSpec &specOf(TileKind kind) {
  return kSpecs[static_cast<int>(kind)];
}

std::string Tile::name() const {
  return fmt::format("{} ({},{})", spec().name, column, row);
}

uint32_t Tile::descriptorRegister(int id) const {
  return address(spec().descriptorRegisters + id * kDescriptorRegisterStride);
}

uint32_t Tile::lockRegister(int id) const {
  return address(spec().lockRegisters + id * kLockRegisterStride);
}

uint32_t Tile::lockRequest(int id, int value) const {
  return address(spec().lockRequests + id * kLockRequestStride + kAcquireRequests +
                 value * kWordBytes);
}

std::string Channel::name() const {
  return fmt::format("{} {} {}", tile.name(), direction == Direction::S2MM ? "S2MM" : "MM2S",
                     number);
}

int Channel::descriptorCount() const {
  return tile.spec().descriptors / (tile.kind() == TileKind::Memtile ? 2 : 1);
}

int Channel::firstDescriptor() const {
  return tile.kind() == TileKind::Memtile ? number % 2 * descriptorCount() : 0;
}

bool Channel::reaches(int descriptor) const {
  return descriptor >= firstDescriptor() && descriptor < firstDescriptor() + descriptorCount();
}

uint32_t Channel::controlRegister() const {
  return tile.address(tile.spec().controlRegisters[static_cast<int>(direction)] + 8 * number);
}

uint32_t Channel::statusRegister() const {
  return tile.address(tile.spec().statusRegisters[static_cast<int>(direction)] + 4 * number);
}

uint32_t Task::encode() const {
  return uint32_t{issuesToken} << 31 | (runs - 1) << 16 | firstDescriptor;
}

Task Task::decode(uint32_t word) {
  return {static_cast<int>(word & 0xFFFF), static_cast<int>(word >> 16 & 0xFF) + 1,
          word >> 31 != 0};
}

} // namespace npuvae::device
