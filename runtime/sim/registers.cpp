#include "runtime/sim/registers.h"

#include "support/error.h"

#include <cstring>

namespace npuvae::sim {
namespace {

using namespace device;

void writeMemory(ArrayState &array, const Register &target, uint32_t value) {
  if (target.tile.kind() == TileKind::Core) {
    if (target.index < core::kScriptAddress)
      throw Error("out of bounds: a write to {:#x} of {} lands in its stack", target.index,
                  target.tile.name());
    if (array.core(target.tile).program.runsScript())
      throw Error("race: the memory of {} is written while it runs a script", target.tile.name());
  }
  std::memcpy(&array.tile(target.tile).memory()[target.index], &value, sizeof(value));
}

void writeDescriptor(ArrayState &array, const Register &target, uint32_t value) {
  for (const DmaChannel &channel : array.channels(target.tile))
    if (channel.descriptorsInUse().test(target.index))
      throw Error("race: descriptor {} is rewritten while {} has a task on it", target.index,
                  channel.id().name());
  array.tile(target.tile).setDescriptorWord(target.index, target.word, value);
}

void writeControl(DmaChannel &channel, uint32_t value) {
  const uint32_t known = channel.id().tile.kind() == TileKind::Shim ? 0 : kChannelResetBit;
  if ((value & ~known) != 0)
    throw Error("the simulator does not implement control bits {:#x} of {}", value & ~known,
                channel.id().name());
  if (value != 0)
    channel.reset();
}

void push(const ArrayState &array, DmaChannel &channel, uint32_t value) {
  const Task task = Task::decode(value);
  if (task.encode() != value)
    throw Error("the push of {:#010x} on {} sets reserved bits", value, channel.id().name());
  if (!array.streamOf(channel))
    throw Error("the overlay routes no stream to {}", channel.id().name());
  if (task.issuesToken && channel.id().tile.kind() != TileKind::Shim)
    throw Error("the overlay routes no tokens from {}", channel.id().name());
  channel.push(task);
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
    return tile.locks()[target.index];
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
    return writeMemory(array, target, value);
  case Register::Kind::Descriptor:
    return writeDescriptor(array, target, value);
  case Register::Kind::Lock:
    if (value > kMaxLockValue)
      throw Error("lock overflow: lock {} of {} is set to {}", target.index, target.tile.name(),
                  value);
    array.tile(target.tile).locks()[target.index] = static_cast<int>(value);
    return;
  case Register::Kind::Control:
    return writeControl(array.channels(target.tile)[target.index], value);
  case Register::Kind::Queue:
    return push(array, array.channels(target.tile)[target.index], value);
  case Register::Kind::Status:
    throw Error("a DMA status register of {} is written", target.tile.name());
  }
}

} // namespace npuvae::sim
