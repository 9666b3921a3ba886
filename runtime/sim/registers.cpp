#include "runtime/sim/registers.h"

#include "device/script_place.h"
#include "support/error.h"

#include <cstring>

namespace npuvae::sim {
namespace {

using namespace device;

/// Of a core's memory, only the room that its script leaves may be written while that runs.
void requireNotInUse(ArrayState &array, Tile tile, int64_t first, int64_t end) {
  if (first < core::kScriptAddress)
    throw Error("out of bounds: a write to {:#x} of {} lands in its stack", first, tile.name());
  TileState &state = array.tile(tile);
  if (!array.core(tile).program.runsScript() &&
      state.locks()[core::kScriptLock] != core::kScriptReady)
    return;
  const ScriptText text = scriptTextIn(state.memory());
  if (first < kScriptEntryEnd || end > core::kFirstBufferAddress ||
      (first < text.end && text.first < end))
    throw Error("race: the memory of {} is written while it runs a script", tile.name());
}

void writeMemory(ArrayState &array, const Register &target, std::span<const uint32_t> words) {
  const std::span<std::byte> memory = array.tile(target.tile).memory();
  const int64_t end = target.index + static_cast<int64_t>(words.size_bytes());
  if (end > std::ssize(memory))
    throw Error("out of bounds: a write ends at {:#x} of {}", end, target.tile.name());
  if (target.tile.kind() == TileKind::Core)
    requireNotInUse(array, target.tile, target.index, end);
  std::memcpy(&memory[target.index], words.data(), words.size_bytes());
}

/// Such a task would take our locks, or run our descriptors.
void requireNoForeignTask(ArrayState &array, Tile tile) {
  for (const DmaChannel &channel : array.channels(tile))
    if (channel.mayHaveForeignTask())
      throw Error("unset register: this run has not reset {}, which may still have another "
                  "program's task",
                  channel.id().name());
}

void writeLock(ArrayState &array, const Register &target, uint32_t value) {
  if (value > kMaxLockValue)
    throw Error("lock overflow: lock {} of {} is set to {}", target.index, target.tile.name(),
                value);
  if (array.isStrict()) {
    requireNoForeignTask(array, target.tile);
    for (DmaChannel &channel : array.channels(target.tile)) {
      if (channel.locksOfLoops().test(target.index))
        throw Error("race: lock {} is set while {} counts with it", target.index,
                    channel.id().name());
      channel.requireAllRead(LockSet().set(target.index));
    }
  }
  array.tile(target.tile).locks()[target.index] = static_cast<int>(value);
}

void writeDescriptor(ArrayState &array, const Register &target, uint32_t value) {
  for (const DmaChannel &channel : array.channels(target.tile))
    if (channel.descriptorsInUse().test(target.index))
      throw Error("race: descriptor {} is rewritten while {} has a task on it", target.index,
                  channel.id().name());
  array.tile(target.tile).setDescriptorWord(target.index, target.word, value);
}

void requirePrecedent(ArrayState &array, const DmaChannel &channel) {
  const Tile tile = channel.id().tile;
  const DescriptorSet inUse = channel.descriptorsInUse();
  for (int id = 0; tile.kind() == TileKind::Core && id < tile.spec().descriptors; ++id)
    if (inUse.test(id) && array.tile(tile).descriptor(id).iteration.wrap > 1)
      throw Error("unproven: descriptor {} of {} iterates; chain one for each slot", id,
                  tile.name());
}

void push(ArrayState &array, DmaChannel &channel, uint32_t value) {
  const Task task = Task::decode(value);
  if (task.encode() != value)
    throw Error("the push of {:#010x} on {} sets reserved bits", value, channel.id().name());
  if (!array.streamOf(channel))
    throw Error("the overlay routes no stream to {}", channel.id().name());
  if (task.issuesToken && channel.id().tile.kind() != TileKind::Shim)
    throw Error("the overlay routes no tokens from {}", channel.id().name());
  channel.push(task);
  if (array.isStrict()) {
    requireNoForeignTask(array, channel.id().tile);
    requirePrecedent(array, channel);
  }
}

} // namespace

uint32_t readRegister(ArrayState &array, const Register &target) {
  TileState &tile = array.tile(target.tile);
  switch (target.kind) {
  case Register::Kind::Memory: {
    uint32_t value = 0;
    std::memcpy(&value, &tile.memory()[target.index], sizeof(value));
    return value;
  }
  case Register::Kind::Descriptor:
    return tile.descriptorWord(target.index, target.word);
  case Register::Kind::Lock:
    if (array.isStrict())
      throw Error("unproven: the value of lock {} of {} is read; poll a request for it",
                  target.index, target.tile.name());
    return tile.locks()[target.index];
  case Register::Kind::LockRequest:
    return tile.lock(target.tile.spec().ownLockId + target.index) == target.word ? 1 : 0;
  case Register::Kind::Control:
  case Register::Kind::Queue:
    return 0;
  case Register::Kind::Status:
    return array.channels(target.tile)[target.index].status();
  }
  __builtin_unreachable();
}

void writeRegister(ArrayState &array, const Register &target, uint32_t value) {
  switch (target.kind) {
  case Register::Kind::Memory:
    return writeMemory(array, target, {&value, 1});
  case Register::Kind::Descriptor:
    return writeDescriptor(array, target, value);
  case Register::Kind::Lock:
    return writeLock(array, target, value);
  case Register::Kind::Control:
    return array.channels(target.tile)[target.index].writeControl(value, ~0U);
  case Register::Kind::Queue:
    return push(array, array.channels(target.tile)[target.index], value);
  case Register::Kind::Status:
  case Register::Kind::LockRequest:
    throw Error("a register of {} is written that can only be read", target.tile.name());
  }
}

void writeBits(ArrayState &array, const Register &target, uint32_t value, uint32_t mask) {
  if (target.kind == Register::Kind::Control)
    array.channels(target.tile)[target.index].writeControl(value, mask);
  else
    writeRegister(array, target, (readRegister(array, target) & ~mask) | (value & mask));
}

void writeBlock(ArrayState &array, uint32_t address, std::span<const uint32_t> words) {
  for (size_t index = 0; index < words.size(); ++index) {
    const Register target = Register::at(address + kWordBytes * index);
    if (target.kind == Register::Kind::Memory)
      return writeMemory(array, target, words.subspan(index));
    writeRegister(array, target, words[index]);
  }
}

} // namespace npuvae::sim
