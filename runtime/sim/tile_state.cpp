#include "runtime/sim/tile_state.h"

#include "device/core_abi.h"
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

void TileState::forget() {
  std::ranges::fill(memory(), kPoison);
  std::ranges::fill(descriptors_, Registers{.unset = (1U << tile_.spec().descriptorWords) - 1});
  // The overlay gives a core's locks a first value of 0. A core that waits for its script does the
  // same whether or not it has ended one.
  const bool isCore = tile_.kind() == device::TileKind::Core;
  for (int id = 0; id < std::ssize(locks_); ++id)
    if (!isCore || id > core::kScriptLock || (id < core::kScriptLock && locks_[id] != 0))
      locks_[id] = kUnsetLock;
}

int &TileState::lock(int64_t id) {
  const int64_t own = id - tile_.spec().ownLockId;
  if (own < 0 || own >= std::ssize(locks_))
    throw Error("out of bounds: a descriptor of {} uses lock {}, but its own are {} to {}",
                tile_.name(), id, tile_.spec().ownLockId,
                tile_.spec().ownLockId + locks_.size() - 1);
  if (isUnset(locks_[own]))
    throw Error("unset register: this run has not set lock {} of {}", own, tile_.name());
  return locks_[own];
}

uint32_t TileState::descriptorWord(int id, int word) const {
  const Registers &registers = descriptors_[id];
  if ((registers.unset >> word & 1) != 0)
    throw Error("unset register: this run has not written word {} of descriptor {} of {}", word, id,
                tile_.name());
  return (registers.decoded ? encode(*registers.decoded, tile_.kind()) : registers.words)[word];
}

void TileState::setDescriptorWord(int id, int word, uint32_t value) {
  Registers &registers = descriptors_[id];
  if (registers.decoded)
    registers.words = encode(*registers.decoded, tile_.kind());
  registers.decoded.reset();
  registers.words[word] = value;
  registers.unset &= ~(1U << word);
}

device::Descriptor &TileState::descriptor(int id) {
  Registers &registers = descriptors_[id];
  if (registers.decoded)
    return *registers.decoded;
  if (registers.unset != 0)
    throw Error("unset register: this run has not written all of descriptor {} of {}", id,
                tile_.name());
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
