#include "runtime/sim/tile_state.h"

#include "support/error.h"

#include <algorithm>

namespace npuvae::sim {

TileState::TileState(device::Tile tile)
    : tile_(tile), memory_(tile.spec().memoryBytes / sizeof(Line)), locks_(tile.spec().locks),
      descriptors_(tile.spec().descriptors) {
  std::ranges::fill(memory(), kPoison);
}

std::span<std::byte> TileState::memory() {
  return std::as_writable_bytes(std::span(memory_));
}

int &TileState::lock(int64_t id) {
  const int64_t own = id - tile_.spec().ownLockId;
  if (own < 0 || own >= std::ssize(locks_))
    throw Error("out of bounds: a descriptor of {} uses lock {}, but its own are {} to {}",
                tile_.name(), id, tile_.spec().ownLockId,
                tile_.spec().ownLockId + locks_.size() - 1);
  return locks_[own];
}

uint32_t TileState::descriptorWord(int id, int word) const {
  const Registers &registers = descriptors_[id];
  return (registers.decoded ? encode(*registers.decoded, tile_.kind()) : registers.words)[word];
}

void TileState::setDescriptorWord(int id, int word, uint32_t value) {
  Registers &registers = descriptors_[id];
  if (registers.decoded)
    registers.words = encode(*registers.decoded, tile_.kind());
  registers.decoded.reset();
  registers.words[word] = value;
}

device::Descriptor &TileState::descriptor(int id) {
  Registers &registers = descriptors_[id];
  if (registers.decoded)
    return *registers.decoded;
  try {
    const device::Descriptor decoded = device::decode(registers.words, tile_.kind());
    if (!decoded.valid)
      throw Error("its valid bit is clear");
    if (decoded.length == 0)
      throw Error("its length is 0");
    for (const auto &dimension : decoded.dimensions)
      if (dimension.padBefore != 0 || dimension.padAfter != 0)
        throw Error("it pads, which the simulator does not implement");
    return registers.decoded.emplace(decoded);
  } catch (const Error &error) {
    throw Error("bad descriptor: number {} of {}: {}", id, tile_.name(), error.what());
  }
}

} // namespace npuvae::sim
