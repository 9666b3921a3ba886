#include "runtime/sim/simulator.h"

#include "device/kernel_sets.h"
#include "runtime/sim/deadlock.h"
#include "support/error.h"

#include <algorithm>
#include <ranges>

namespace npuvae::sim {
namespace {

using namespace device;

constexpr int64_t kWordsPerMove = 4096;

/// The words that can move now. Every channel takes its lock whether or not its peers are ready.
int64_t prepare(const Stream &stream) {
  stream.source->prepare();
  int64_t words = std::min(kWordsPerMove, stream.source->remainingWords());
  for (DmaChannel *sink : stream.sinks) {
    sink->prepare();
    words = std::min(words, sink->remainingWords());
  }
  return words;
}

MappedBuffers mapped(const HostBuffers &host) {
  MappedBuffers buffers;
  std::ranges::transform(host, buffers.begin(), [](std::span<std::byte> buffer) {
    return MappedBuffer{std::ssize(buffer), buffer.data()};
  });
  return buffers;
}

/// Returns whether the core did anything.
bool runUntilBlocked(Core &core, core::KernelSet kernelSet, const Hooks &hooks) {
  const core::HostCore::Scope scope(core.hardware);
  try {
    int64_t steps = 0;
    while (core.program.step()) {
      Watchdog::checkStepsWithoutWaiting(++steps);
      if (!core.program.runsScript())
        continue;
      core::requireKernel(kernelSet, core.program.peek().header.opcode);
      if (hooks.beforeStep)
        hooks.beforeStep(core);
    }
    return steps > 0;
  } catch (const Error &error) {
    throw Error("{} (on {})", error.what(), core.tile.name());
  }
}

} // namespace

Simulator::Simulator(core::KernelSet kernelSet, const HostBuffers &host, int threads)
    : kernelSet_(kernelSet), array_(mapped(host), overlay::routes()), pool_(threads),
      inFlight_(kWordsPerMove * kWordBytes) {}

void Simulator::map(const HostBuffers &host) {
  array_.map(mapped(host));
}

// Each party runs as far ahead as its locks and waits allow, so one that is missing shows.
// Readers go before writers: a lock that promises data too early then delivers what is not there.
void Simulator::run(std::span<const std::byte> stream, const Progress &progress) {
  array_.forget();
  Firmware firmware(stream, array_);
  while (true) {
    if (hooks_.beforeFirmware)
      hooks_.beforeFirmware(array_);
    bool advanced = false;
    while (firmware.step())
      advanced = true;
    if (advanced && progress)
      progress(static_cast<double>(firmware.byteOffset()) / static_cast<double>(stream.size()));
    if (firmware.finished())
      return array_.requireRunComplete();
    advanced |= runCores();
    while (moveStreams())
      advanced = true;
    if (!advanced)
      throw Error("{}", describeDeadlock(array_, firmware));
  }
}

bool Simulator::moveStreams() {
  bool moved = false;
  for (const Stream &stream : std::views::reverse(array_.streams())) {
    for (int64_t words = prepare(stream); words > 0; words = prepare(stream)) {
      const auto data = std::span(inFlight_).first(words * kWordBytes);
      stream.source->transfer(data);
      if (hooks_.onMove)
        hooks_.onMove(stream, data);
      for (DmaChannel *sink : stream.sinks)
        sink->transfer(data);
      moved = true;
      watchdog_.noteMove(stream, words);
    }
  }
  return moved;
}

// A core touches only its own tile, so the cores can run side by side while the DMAs stand still.
bool Simulator::runCores() {
  const std::span<Core> cores = array_.cores();
  std::atomic<bool> advanced = false;
  pool_.forEach(std::ssize(cores), [&](int64_t index, int) {
    if (runUntilBlocked(cores[index], kernelSet_, hooks_))
      advanced = true;
  });
  return advanced;
}

} // namespace npuvae::sim
