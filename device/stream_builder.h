#pragma once

#include "device/descriptor.h"
#include "device/overlay.h"
#include "device/preamble.h"

namespace npuvae::device {

/// Writes a run's instruction stream step by step, after the preamble, and checks nothing.
class StreamBuilder {
public:
  StreamBuilder() {
    for (const Write &write : preamble())
      append(write);
  }

  void append(const Instruction &instruction) { writer_.append(instruction); }

  void setLock(Tile tile, int lock, uint32_t value) {
    append(Write{tile.lockRegister(lock), value});
  }

  void awaitLock(Tile tile, int lock, int value) { append(waitForLock(tile, lock, value)); }

  void describe(Tile tile, int id, const Descriptor &descriptor) {
    const DescriptorWords words = encode(descriptor, tile.kind());
    append(BlockWrite{tile.descriptorRegister(id),
                      {words.begin(), words.begin() + tile.spec().descriptorWords}});
  }

  void push(const Channel &channel, const Task &task) {
    append(Write{channel.queueRegister(), task.encode()});
  }

  void start(const Channel &channel, int id, const Descriptor &descriptor, int runs = 1) {
    describe(channel.tile, id, descriptor);
    push(channel, {id, runs});
  }

  /// A shim's task, which issues a token.
  void startOnHost(const Channel &channel, int id, const Descriptor &descriptor,
                   overlay::Argument argument, uint32_t byteOffset = 0) {
    describe(channel.tile, id, descriptor);
    append(PatchAddress{channel.tile.descriptorRegister(id) + 4, static_cast<uint32_t>(argument),
                        byteOffset});
    push(channel, {id, 1, true});
  }

  void await(const Channel &channel) { append(AwaitToken{channel}); }

  std::vector<std::byte> finish() const { return writer_.finish(); }

private:
  TransactionWriter writer_;
};

} // namespace npuvae::device
