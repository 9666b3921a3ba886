#pragma once

#include "meta/device/descriptor.h"
#include "meta/device/overlay.h"
#include "meta/device/transaction.h"

namespace npuvae::test {

/// Writes an instruction stream step by step, and checks nothing.
class StreamBuilder {
public:
  void append(const device::Instruction &instruction) { writer_.append(instruction); }

  void setLock(device::Tile tile, int lock, uint32_t value) {
    append(device::Write{tile.lockRegister(lock), value});
  }

  void describe(device::Tile tile, int id, const device::Descriptor &descriptor) {
    const device::DescriptorWords words = encode(descriptor, tile.kind());
    append(device::BlockWrite{tile.descriptorRegister(id),
                              {words.begin(), words.begin() + tile.spec().descriptorWords}});
  }

  void push(const device::Channel &channel, const device::Task &task) {
    append(device::Write{channel.queueRegister(), task.encode()});
  }

  void start(const device::Channel &channel, int id, const device::Descriptor &descriptor,
             int runs = 1) {
    describe(channel.tile, id, descriptor);
    push(channel, {id, runs});
  }

  /// A shim's task, which issues a token.
  void startOnHost(const device::Channel &channel, int id, const device::Descriptor &descriptor,
                   overlay::Argument argument, uint32_t byteOffset = 0) {
    describe(channel.tile, id, descriptor);
    append(device::PatchAddress{channel.tile.descriptorRegister(id) + 4,
                                static_cast<uint32_t>(argument), byteOffset});
    push(channel, {id, 1, true});
  }

  void await(const device::Channel &channel) { append(device::AwaitToken{channel}); }

  std::vector<std::byte> finish() const { return writer_.finish(); }

private:
  device::TransactionWriter writer_;
};

} // namespace npuvae::test
