#include "runtime/sim/firmware.h"

#include "runtime/sim/registers.h"
#include "support/error.h"

namespace npuvae::sim {
namespace {

using namespace device;

DmaChannel &awaitedChannel(ArrayState &array, const AwaitToken &wait, int index) {
  Channel channel = wait.channel;
  channel.tile.column += index;
  return array.channel(channel);
}

/// Each returns whether the instruction has completed.
struct Executor {
  ArrayState &array;

  bool operator()(const Write &op) const {
    writeRegister(array, Register::at(op.address), op.value);
    return true;
  }

  bool operator()(const BlockWrite &op) const {
    writeBlock(array, op.address, op.words);
    return true;
  }

  bool operator()(const MaskWrite &op) const {
    writeBits(array, Register::at(op.address), op.value, op.mask);
    return true;
  }

  bool operator()(const MaskPoll &op) const {
    return (readRegister(array, Register::at(op.address)) & op.mask) == op.value;
  }

  bool operator()(const AwaitToken &op) const {
    if (findMissingToken(array, op))
      return false;
    for (int index = 0; index < op.columns; ++index)
      awaitedChannel(array, op, index).takeToken();
    return true;
  }

  bool operator()(const PatchAddress &op) const {
    const Register low = Register::at(op.address);
    if (low.tile.kind() != TileKind::Shim || low.kind != Register::Kind::Descriptor ||
        low.word != 1)
      throw Error("an address patch aims at {:#010x}, which is no shim descriptor's address",
                  op.address);
    if (op.argument >= overlay::kMaxArguments)
      throw Error("out of bounds: an address patch names argument {} of {}", op.argument,
                  overlay::kMaxArguments);
    const int64_t address = deviceAddressOf(op.argument) + op.byteOffset;
    writeRegister(array, low, static_cast<uint32_t>(address));
    return (*this)(MaskWrite{op.address + 4, static_cast<uint32_t>(address >> 32), 0xFFFF});
  }

  bool operator()(const Marker &) const { return true; }
};

} // namespace

DmaChannel *findMissingToken(ArrayState &array, const AwaitToken &wait) {
  for (int index = 0; index < wait.columns; ++index)
    if (DmaChannel &channel = awaitedChannel(array, wait, index); channel.tokens() == 0)
      return &channel;
  return nullptr;
}

Firmware::Firmware(std::span<const std::byte> stream, ArrayState &array)
    : reader_(stream), array_(array) {
  fetch();
}

void Firmware::fetch() {
  offset_ = reader_.byteOffset();
  pending_ = reader_.atEnd() ? std::nullopt : std::optional(reader_.next());
}

bool Firmware::step() {
  try {
    if (!pending_ || !std::visit(Executor{array_}, *pending_))
      return false;
  } catch (const Error &error) {
    throw Error("{} (instruction at byte {})", error.what(), offset_);
  }
  fetch();
  return true;
}

} // namespace npuvae::sim
