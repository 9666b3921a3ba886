// Writes a whole design for the cycle model: routes of its own, and one instruction stream.
#pragma once

#include "device/descriptor.h"
#include "device/script_writer.h"
#include "device/transaction.h"
#include "runtime/sim/cycle_model.h"

#include <map>

namespace npuvae::test {

/// A core's script, on rings that have as many slots each.
class Script {
public:
  explicit Script(const std::array<int32_t, core::kFifos> &slotBytes, int slots = 2);

  /// Kernels are given the ring's first slot; which one they touch does not change their time.
  int32_t slotOf(core::Fifo fifo) const { return header_.rings[static_cast<int>(fifo)].address; }
  int32_t spareAddress() const { return spareAddress_; }

  void add(core::Opcode opcode, const std::vector<int32_t> &operands) {
    steps_.add(opcode, operands);
  }
  device::ScriptWriter &steps() { return steps_; }
  void repeat(int64_t count, const std::function<void()> &body);
  void with(core::Fifo fifo, const std::function<void()> &body);

private:
  friend class Design;

  core::ScriptHeader header_{};
  int32_t spareAddress_ = core::kFirstBufferAddress;
  device::ScriptWriter steps_;
};

class Design {
public:
  void route(device::Channel source, std::vector<device::Channel> sinks);

  /// Activations and weights arrive on S2MM 0 and 1, and results leave on MM2S 0.
  void startCore(device::Tile tile, Script script);

  /// Two slots in a memtile that `in` fills and `out` empties. Rings that share `out` take turns.
  void startRings(const std::vector<device::Channel> &ins, device::Channel out, int64_t slotBytes);

  /// Makes a memtile's channel take or give whatever comes, at once.
  void startEndless(device::Channel channel);

  /// Queues a task on a shim, after waiting for the one before the last.
  void queue(device::Channel shim, const device::Descriptor &descriptor, int runs = 1);

  void describe(device::Tile tile, int id, const device::Descriptor &descriptor);
  void push(device::Channel channel, const device::Task &task);
  void append(const device::Instruction &instruction) { stream_.append(instruction); }
  int64_t bytesSoFar() const { return stream_.sizeInBytes(); }
  const std::vector<overlay::Route> &routes() const { return routes_; }

  /// Waits for everything. All descriptors lie in one buffer of 1 GiB.
  device::DeviceProgram finish();
  /// Finishes, and models the run.
  sim::Activity model(sim::TimingOptions options = {});

private:
  void setLock(device::Tile tile, int lock, int value);

  struct MemtileUse {
    int64_t bytes = 0;
    int locks = 0;
  };

  device::TransactionWriter stream_;
  std::vector<overlay::Route> routes_;
  std::vector<device::Tile> cores_;
  std::map<device::Tile, MemtileUse> memtiles_;
  std::map<device::Channel, int> queued_;
};

/// A descriptor of `count` runs of bytes, `stride` apart.
device::Descriptor runsOf(int64_t bytes, int64_t stride, int64_t count);

inline device::Descriptor linear(int64_t bytes) {
  return {.length = bytes / device::kWordBytes};
}

} // namespace npuvae::test
