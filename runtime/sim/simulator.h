#pragma once

#include "runtime/sim/watchdog.h"
#include "support/progress.h"
#include "support/thread_pool.h"

namespace npuvae::sim {

/// Ways to interfere with a run: to follow data through the array, or to plant a fault. Each may be
/// empty.
struct Hooks {
  /// Before each step of a script. Cores run side by side, on several threads.
  std::function<void(Core &)> beforeStep;
  /// While words are on their way from a stream's source to its sinks.
  std::function<void(const Stream &, std::span<std::byte>)> onMove;
  /// Before the firmware goes on with its instructions.
  std::function<void(ArrayState &)> beforeFirmware;
};

/// Runs instruction streams on the simulated array. It is given their bytes and the host buffers,
/// and nothing else. Whatever would hang or corrupt the hardware throws an Error that names the
/// tile and the cause. Results do not depend on the number of threads.
class Simulator {
public:
  /// An array that has just loaded this set's overlay. The buffers outlive the simulator. Zero
  /// threads means one per processor.
  Simulator(core::KernelSet kernelSet, const HostBuffers &host, int threads);

  core::KernelSet kernelSet() const { return kernelSet_; }

  /// Gives later runs other buffers.
  void map(const HostBuffers &host);

  void setHooks(Hooks hooks) { hooks_ = std::move(hooks); }

  /// One NPU run. It can rely on nothing but the host buffers and what the overlay sets.
  void run(std::span<const std::byte> stream, const Progress &progress = {});

private:
  bool moveStreams();
  bool runCores();

  core::KernelSet kernelSet_;
  ArrayState array_;
  ThreadPool pool_;
  std::vector<std::byte> inFlight_;
  Watchdog watchdog_;
  Hooks hooks_;
};

} // namespace npuvae::sim
