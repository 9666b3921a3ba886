#include "tools/doctor/timings.h"

#include "device/kernel_sets.h"
#include "device/kernel_table.h"
#include "device/stream_builder.h"
#include "runtime/sim/cycle_model.h"
#include "tools/common/dense_layout.h"
#include "tools/doctor/plain_programs.h"

#include <chrono>

namespace npuvae::tool {
namespace {

using device::DeviceProgram;

/// Other programs can only slow a run down, so the fastest of these counts.
constexpr int kTries = 5;
/// Long enough that a dispatch's jitter is a small part.
constexpr double kKernelCycles = timing::fromMicroseconds(2000);
constexpr int kDispatches = 16;
constexpr int kRegisterWrites = 20'000;

// A memtile's task moves a buffer as often as a task can, and a shim's tasks a stretch of scratch.
constexpr int64_t kMemtileBytes = 128 << 10;
constexpr int64_t kChannelBytes = kMemtileBytes * device::kMaxRuns;
constexpr int64_t kStretchBytes = 2 << 20;

/// A probe's only result is its time.
const Shape kNoData = {1, 1, 2};

DeviceProgram probeOf(std::vector<std::vector<std::byte>> streams, core::KernelSet set) {
  return denseProgram(std::move(streams), kNoData, kNoData, nameOf(set));
}

DeviceProgram emptyRuns(int runs, core::KernelSet set) {
  return probeOf(std::vector(runs, device::StreamBuilder().finish()), set);
}

DeviceProgram twoSwitches(core::KernelSet first, core::KernelSet second) {
  DeviceProgram probe = emptyRuns(2, first);
  probe.kernelSets.back() = nameOf(second);
  return probe;
}

DeviceProgram registerWrites(core::KernelSet set) {
  device::StreamBuilder stream;
  for (int write = 0; write < kRegisterWrites; ++write)
    stream.setLock({write % device::kColumns, device::kMemtileRow}, 0, 0);
  return probeOf({stream.finish()}, set);
}

/// Each of so many columns reads kChannelBytes from DRAM, and may write as many at the same time.
DeviceProgram transfers(int columns, bool writesToo, core::KernelSet set) {
  device::StreamBuilder stream;
  std::vector<device::Channel> shims;
  const auto open = [&](int column, overlay::Port shim, overlay::Port inMemtile, int number) {
    const device::Channel channel = inMemtile.on({column, device::kMemtileRow});
    const int64_t address = channel.tile.spec().ownMemoryAddress + number * kMemtileBytes;
    stream.start(channel, channel.firstDescriptor() + number,
                 {address / device::kWordBytes, kMemtileBytes / device::kWordBytes},
                 device::kMaxRuns);
    shims.push_back(shim.on({column, device::kShimRow}));
  };
  for (int column = 0; column < columns; ++column) {
    open(column, overlay::kActivations.shim, overlay::kActivations.memtileIn, 0);
    if (writesToo)
      open(column, overlay::resultPath(0).shim, overlay::resultPath(0).memtileOut, 1);
  }
  for (int64_t moved = 0; moved < kChannelBytes; moved += kStretchBytes) {
    for (int64_t offset = 0; const device::Channel &shim : shims)
      stream.startOnHost(shim, static_cast<int>(shim.direction),
                         {.length = kStretchBytes / device::kWordBytes}, overlay::Argument::Scratch,
                         std::exchange(offset, offset + kStretchBytes));
    for (const device::Channel &shim : shims)
      stream.await(shim);
  }
  DeviceProgram probe = probeOf({stream.finish()}, set);
  probe.scratchBytes = std::ssize(shims) * kStretchBytes;
  return probe;
}

DeviceProgram repeatedCalls(core::Opcode kernel, int32_t calls, core::KernelSet set) {
  KernelLoop loop = makeKernelLoop(kernel, calls);
  DeviceProgram probe = probeOf({std::move(loop.stream)}, set);
  probe.weights = std::move(loop.weights);
  probe.scratchBytes = loop.scratchBytes;
  return probe;
}

double modelledCycles(const DeviceProgram &probe) {
  return sim::modelTiming(probe).total.cycles;
}

double toMicroseconds(double cycles) {
  return 1000 * timing::toMilliseconds(cycles);
}

class Stopwatch {
public:
  Stopwatch(const runtime::Npu &npu, core::KernelSets sets,
            const std::function<void(const Measurement &)> &report)
      : npu_(npu), sets_(sets), report_(report), oneRun_(cyclesOf(emptyRuns(1, firstSet()))) {}

  void firmware() const {
    // Every run also starts with the preamble, which is no part of the dispatch.
    const double preamble = modelledCycles(emptyRuns(1, firstSet())) - timing::kDispatchCycles;
    const double eachRun = beyondOneRun(emptyRuns(kDispatches + 1, firstSet())) / kDispatches;
    time("dispatch", std::max(eachRun - preamble, 0.0), timing::kDispatchCycles, "kDispatchCycles");
    if (const core::KernelSets others = sets_ & ~only(firstSet()); others != 0)
      time("overlay switch",
           std::max(beyondOneRun(twoSwitches(firstSet(), core::firstOf(others))) - eachRun, 0.0) /
               2,
           timing::kOverlaySwitchCycles, "kOverlaySwitchCycles");
    time("register write", beyondOneRun(registerWrites(firstSet())) / kRegisterWrites,
         timing::kWriteCycles, "kWriteCycles");
  }

  void dma() const {
    rate("dma, one channel", 1, false, timing::kShimBytesPerCycle, "kShimBytesPerCycle");
    rate("dma, all reading", device::kColumns, false, timing::kDramOneWayBytesPerCycle,
         "kDramOneWayBytesPerCycle");
    rate("dma, both ways", device::kColumns, true, timing::kDramBothWaysBytesPerCycle,
         "kDramBothWaysBytesPerCycle");
  }

  /// Both figures are for a call in a loop, with the interpreter's steps.
  void kernel(const core::KernelInfo &kernel) const {
    constexpr int32_t kFewCalls = 100;
    const core::KernelSet set = core::firstOf(core::setsThatHold(kernel.opcode) & sets_);
    const double oneCall = modelledCycles(repeatedCalls(kernel.opcode, 1, set));
    const double modelled =
        (modelledCycles(repeatedCalls(kernel.opcode, kFewCalls + 1, set)) - oneCall) / kFewCalls;
    const auto calls = static_cast<int32_t>(kKernelCycles / modelled);
    const double setUp = oneCall - modelledCycles(emptyRuns(1, set));
    const double measured = beyondOneRun(repeatedCalls(kernel.opcode, calls + 1, set)) - setUp;
    report_({std::string(kernel.name), "cycles", std::max(measured, 0.0) / calls, modelled, ""});
  }

private:
  core::KernelSet firstSet() const { return core::firstOf(sets_); }

  double cyclesOf(const DeviceProgram &probe) const {
    const auto backend = makeXrtBackend(npu_, probe, {kNoData}, {kNoData});
    std::vector<Bf16> nothing(elementCount(kNoData));
    std::chrono::duration<double> fastest = std::chrono::hours(1);
    for (int attempt = 0; attempt < kTries; ++attempt) {
      const auto start = std::chrono::steady_clock::now();
      backend->decode(nothing, nothing, {});
      fastest = std::min<decltype(fastest)>(fastest, std::chrono::steady_clock::now() - start);
    }
    return fastest.count() * timing::kCyclesPerSecond;
  }

  /// Leaves out what any decode takes: the syncs, a dispatch and the preamble.
  double beyondOneRun(const DeviceProgram &probe) const {
    return std::max(cyclesOf(probe) - oneRun_, 1.0);
  }

  void time(const char *name, double measured, double modelled, const char *constant) const {
    report_({name, "us", toMicroseconds(measured), toMicroseconds(modelled), constant});
  }

  void rate(const char *name, int columns, bool writesToo, double modelled,
            const char *constant) const {
    const auto bytes = static_cast<double>(kChannelBytes * columns * (writesToo ? 2 : 1));
    const double unit = timing::fromGigabytesPerSecond(1);
    report_({name, "GB/s", bytes / beyondOneRun(transfers(columns, writesToo, firstSet())) / unit,
             modelled / unit, constant});
  }

  const runtime::Npu &npu_;
  core::KernelSets sets_;
  const std::function<void(const Measurement &)> &report_;
  double oneRun_;
};

} // namespace

void measureTimings(const runtime::Npu &npu, core::KernelSets sets,
                    const std::function<void(const Measurement &)> &report) {
  const Stopwatch stopwatch(npu, sets, report);
  stopwatch.firmware();
  stopwatch.dma();
  for (const core::KernelInfo &kernel : core::kKernels)
    if ((core::setsThatHold(kernel.opcode) & sets) != 0)
      stopwatch.kernel(kernel);
}

} // namespace npuvae::tool
