#include "tests/cycle_model/design.h"

#include <cstring>

namespace npuvae::test {
namespace {

using namespace device;
using core::Fifo;
using core::Opcode;

constexpr int kSlots = 2;

/// Moves one of a ring's slots after the other, for ever.
Descriptor ringMove(Tile tile, int64_t address, int64_t bytes, int acquire, int release, int next,
                    int slots = kSlots) {
  const TileSpec &spec = tile.spec();
  return {.address = (spec.ownMemoryAddress + address) / kWordBytes,
          .length = bytes / kWordBytes,
          .iteration = {slots, bytes / kWordBytes},
          .acquires = true,
          .acquireLock = spec.ownLockId + acquire,
          .acquireValue = -1,
          .releaseLock = spec.ownLockId + release,
          .releaseValue = 1,
          .hasNext = true,
          .next = next};
}

/// Each channel of a memtile has four descriptors of its own.
int firstDescriptorOf(Channel channel) {
  return channel.firstDescriptor() + 4 * (channel.number / 2) +
         (channel.direction == Direction::MM2S ? 12 : 0);
}

} // namespace

Script::Script(const std::array<int32_t, core::kFifos> &slotBytes, int slots) {
  for (int fifo = 0; fifo < core::kFifos; ++fifo) {
    header_.rings[fifo] = {spareAddress_, slotBytes[fifo], slots};
    spareAddress_ += slots * slotBytes[fifo];
  }
}

void Script::repeat(int64_t count, const std::function<void()> &body) {
  const int32_t first = steps_.end();
  body();
  steps_.repeatFrom(first, static_cast<int32_t>(count));
}

void Script::with(Fifo fifo, const std::function<void()> &body) {
  add(Opcode::Take, {static_cast<int32_t>(fifo), 0});
  body();
  add(Opcode::Give, {static_cast<int32_t>(fifo)});
}

void Design::route(Channel source, std::vector<Channel> sinks) {
  routes_.push_back({source, std::move(sinks)});
}

void Design::describe(Tile tile, int id, const Descriptor &descriptor) {
  const DescriptorWords words = encode(descriptor, tile.kind());
  stream_.append(BlockWrite{tile.descriptorRegister(id),
                            {words.begin(), words.begin() + tile.spec().descriptorWords}});
}

void Design::push(Channel channel, const Task &task) {
  stream_.append(Write{channel.queueRegister(), task.encode()});
}

void Design::setLock(Tile tile, int lock, int value) {
  stream_.append(Write{tile.lockRegister(lock), static_cast<uint32_t>(value)});
}

void Design::startCore(Tile tile, Script script) {
  for (const Fifo fifo : {Fifo::Activations, Fifo::Weights, Fifo::Results}) {
    const int id = static_cast<int>(fifo);
    const core::Ring &ring = script.header_.rings[id];
    if (ring.slotBytes == 0)
      continue;
    const bool sends = fifo == Fifo::Results;
    setLock(tile, sends ? coreLock(fifo) : dmaLock(fifo), ring.slots);
    describe(tile, id,
             ringMove(tile, ring.address, ring.slotBytes, dmaLock(fifo), coreLock(fifo), id,
                      ring.slots));
    push({tile, sends ? Direction::MM2S : Direction::S2MM, sends ? 0 : id}, {id});
  }
  script.add(Opcode::Halt, {});
  stream_.append(
      BlockWrite{tile.address(core::kScriptAddress), script.steps_.words(script.header_)});
  setLock(tile, core::kScriptLock, core::kScriptReady);
  cores_.push_back(tile);
}

void Design::startRings(const std::vector<Channel> &ins, Channel out, int64_t slotBytes) {
  const Tile tile = out.tile;
  MemtileUse &used = memtiles_[tile];
  const int first = firstDescriptorOf(out);
  for (int turn = 0; turn < std::ssize(ins); ++turn) {
    const int free = used.locks++;
    const int full = used.locks++;
    const int id = firstDescriptorOf(ins[turn]);
    setLock(tile, free, kSlots);
    describe(tile, id, ringMove(tile, used.bytes, slotBytes, free, full, id));
    push(ins[turn], {id});
    describe(tile, first + turn,
             ringMove(tile, used.bytes, slotBytes, full, free, first + (turn + 1) % ins.size()));
    used.bytes += kSlots * slotBytes;
  }
  push(out, {first});
}

void Design::startEndless(Channel channel) {
  const int id = firstDescriptorOf(channel);
  Descriptor descriptor = ringMove(channel.tile, 0, 64 << 10, 0, 0, id);
  descriptor.acquires = false;
  descriptor.releaseValue = 0;
  describe(channel.tile, id, descriptor);
  push(channel, {id});
}

void Design::queue(Channel shim, const Descriptor &descriptor, int runs) {
  const int count = queued_[shim]++;
  if (count >= kSlots)
    stream_.append(AwaitToken{shim});
  const int id = kSlots * (2 * static_cast<int>(shim.direction) + shim.number) + count % kSlots;
  describe(shim.tile, id, descriptor);
  stream_.append(PatchAddress{shim.tile.descriptorRegister(id) + 4,
                              static_cast<uint32_t>(overlay::Argument::Scratch), 0});
  push(shim, {id, runs, true});
}

device::DeviceProgram Design::finish() {
  for (const auto &[shim, count] : queued_)
    for (int task = 0; task < std::min(count, kSlots); ++task)
      stream_.append(AwaitToken{shim});
  for (const Tile tile : cores_)
    stream_.append(
        MaskPoll{tile.lockRegister(core::kScriptLock), core::kScriptDone, kMaxLockValue});
  return {.overlay = overlay::identity(),
          .streams = {stream_.finish()},
          .scratchBytes = 1 << 30,
          .kernelSets = {"attention"}};
}

sim::Activity Design::model(sim::TimingOptions options) {
  options.routes = routes_;
  return sim::modelTiming(finish(), options).total;
}

Descriptor runsOf(int64_t bytes, int64_t stride, int64_t count) {
  Descriptor descriptor = linear(bytes * count);
  descriptor.dimensions[0].wrap = bytes / kWordBytes;
  descriptor.dimensions[1].step = stride / kWordBytes;
  return descriptor;
}

} // namespace npuvae::test
