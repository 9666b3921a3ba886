#include "tests/cycle_model/every_event.h"

#include "device/firmware_cycles.h"
#include "device/kernel_sets.h"
#include "npu_kernels/host/kernel_cycles.h"
#include "runtime/sim/deadlock.h"
#include "runtime/sim/dram_port.h"
#include "runtime/sim/stretch.h"
#include "runtime/sim/watchdog.h"

#include <gtest/gtest.h>

#include <map>

namespace npuvae::test {
namespace {

using core::Opcode;

sim::MappedBuffers largestBuffers() {
  sim::MappedBuffers buffers;
  buffers.fill({device::kMaxHostBufferBytes});
  return buffers;
}

class EveryEvent {
public:
  explicit EveryEvent(const sim::TimingOptions &options)
      : array_(largestBuffers(), options.routes), kernels_(options.assumptions) {
    for (const sim::Stream &stream : array_.streams())
      after(0, [this, &stream] { startTransfer(stream); });
    for (sim::Core &core : array_.cores())
      after(0, [this, &core] { useLock(core); });
  }

  sim::Activity run(std::span<const std::byte> stream, double cyclesToStart) {
    sim::Firmware firmware(stream, array_);
    bool ended = false;
    activity_.firmwareCycles += cyclesToStart;
    after(cyclesToStart, [&] { execute(firmware, ended); });
    while (!ended) {
      Action action;
      if (!due_.empty() && due_.begin()->first <= dram_.nextEnd()) {
        now_ = due_.begin()->first;
        action = std::move(due_.extract(due_.begin()).mapped());
      } else if (std::isfinite(dram_.nextEnd())) {
        now_ = dram_.nextEnd();
        action = std::move(afterDram_[dram_.finishNext()]);
      } else {
        throw Error("{}", describeDeadlock(array_, firmware));
      }
      action();
    }
    array_.requireRunComplete();
    activity_.cycles = now_;
    activity_.dramCycles = dram_.busyCycles();
    return activity_;
  }

private:
  using Action = std::function<void()>;

  void after(double cycles, Action action) { due_.emplace(now_ + cycles, std::move(action)); }
  void sleep(device::Tile tile, Action retry) { asleep_[tile.index()].push_back(std::move(retry)); }

  void wake(device::Tile tile) {
    for (Action &retry : std::exchange(asleep_[tile.index()], {}))
      after(0, std::move(retry));
  }

  device::Tile tileOf(const device::Instruction &instruction) {
    return std::visit(Overloaded{[&](const device::AwaitToken &op) {
                                   const auto *missing = findMissingToken(array_, op);
                                   return (missing ? missing->id() : op.channel).tile;
                                 },
                                 [](const device::Marker &) { return device::Tile{}; },
                                 [](const auto &op) { return device::Tile::at(op.address); }},
                      instruction);
  }

  void execute(sim::Firmware &firmware, bool &ended) {
    ended = firmware.finished();
    if (ended)
      return;
    const Action again = [&, this] { execute(firmware, ended); };
    const device::Tile tile = tileOf(firmware.pending());
    const double cycles = device::firmwareCyclesOf(firmware.pending());
    if (!firmware.step())
      return sleep(tile, again);
    wake(tile);
    activity_.firmwareCycles += cycles;
    after(cycles, again);
  }

  void useLock(sim::Core &core) {
    const Action again = [this, &core] { useLock(core); };
    const core::HostCore::Scope scope(core.hardware);
    if (!core.program.step())
      return sleep(core.tile, again);
    wake(core.tile);
    after(runUntilLock(core.program), again);
  }

  double runUntilLock(core::CoreProgram &program) {
    double cycles = 0;
    for (int64_t steps = 1; program.runsScript(); ++steps) {
      sim::Watchdog::checkStepsWithoutWaiting(steps);
      const core::Step &step = program.peek();
      const Opcode opcode = step.header.opcode;
      activity_.scriptCycles += core::cyclesToInterpret(opcode);
      cycles += core::cyclesToInterpret(opcode);
      if (opcode == Opcode::Take || opcode == Opcode::Give || opcode == Opcode::Halt)
        break;
      if (sim::steersScript(opcode)) {
        program.step();
        continue;
      }
      const core::KernelCost cost = kernels_.of(step);
      activity_.macs += cost.products * timing::kMacsPerProduct;
      (cost.products > 0 ? activity_.matrixCycles : activity_.vectorCycles) += cost.cycles;
      cycles += cost.cycles;
      program.skip();
    }
    return cycles;
  }

  static std::vector<sim::DmaChannel *> endsOf(const sim::Stream &stream) {
    std::vector ends = stream.sinks;
    ends.insert(ends.begin(), stream.source);
    return ends;
  }

  void startTransfer(const sim::Stream &stream) {
    int64_t words = std::numeric_limits<int64_t>::max();
    for (sim::DmaChannel *end : endsOf(stream)) {
      if (!end->prepare())
        return sleep(end->id().tile, [this, &stream] { startTransfer(stream); });
      words = std::min(words, end->remainingWords());
    }
    const Action finish = [this, &stream, words] { finishTransfer(stream, words); };
    const auto bytes = static_cast<double>(words * device::kWordBytes);
    const sim::DmaChannel *shim = stream.shimEnd();
    if (!shim)
      return after(timing::kDescriptorCycles + bytes / timing::kStreamBytesPerCycle, finish);
    const int id = static_cast<int>(&stream - array_.streams().data());
    afterDram_[id] = finish;
    const sim::DramPort::Transfer transfer{id, shim == stream.source,
                                           sim::portLoadOf(shim->descriptor()), bytes};
    const bool opens = shim->remainingWords() == shim->descriptor().length;
    after(timing::kDescriptorCycles + (opens ? timing::kDramLatencyCycles : 0),
          [this, transfer] { dram_.start(transfer, now_); });
  }

  void finishTransfer(const sim::Stream &stream, int64_t words) {
    watchdog_.noteMove(stream, words);
    if (const sim::DmaChannel *shim = stream.shimEnd())
      (shim == stream.source ? activity_.bytesRead : activity_.bytesWritten) +=
          words * device::kWordBytes;
    for (sim::DmaChannel *end : endsOf(stream)) {
      end->pass(words);
      wake(end->id().tile);
    }
    startTransfer(stream);
  }

  sim::ArrayState array_;
  core::KernelCycles kernels_;
  sim::DramPort dram_;
  sim::Watchdog watchdog_;
  double now_ = 0;
  std::multimap<double, Action> due_;
  std::map<int, Action> afterDram_;
  std::array<std::vector<Action>, device::kColumns * device::kRows> asleep_;
  sim::Activity activity_;
};

} // namespace

sim::Activity followEveryEvent(const device::DeviceProgram &program,
                               const sim::TimingOptions &options) {
  EveryEvent array(options);
  sim::Activity total;
  std::string loaded = program.kernelSets.back();
  for (size_t run = 0; run < program.streams.size(); ++run) {
    const bool switches = std::exchange(loaded, program.kernelSets[run]) != program.kernelSets[run];
    total = array.run(program.streams[run],
                      timing::kDispatchCycles + (switches ? timing::kOverlaySwitchCycles : 0));
  }
  return total;
}

void expectSameFigures(const sim::Activity &modelled, const sim::Activity &followed) {
  using sim::Activity;
  for (const auto count : {&Activity::bytesRead, &Activity::bytesWritten, &Activity::macs})
    EXPECT_EQ(modelled.*count, followed.*count);
  for (const auto cycles :
       {&Activity::cycles, &Activity::matrixCycles, &Activity::vectorCycles,
        &Activity::scriptCycles, &Activity::dramCycles, &Activity::firmwareCycles})
    EXPECT_NEAR(modelled.*cycles, followed.*cycles, 1e-6 * followed.*cycles);
}

} // namespace npuvae::test
