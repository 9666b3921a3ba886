#pragma once

#include "runtime/sim/watchdog.h"
#include "support/progress.h"
#include "support/thread_pool.h"

namespace npuvae::sim {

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

  /// One NPU run. The array keeps its state from the last one, as the real one does.
  void run(std::span<const std::byte> stream, const Progress &progress = {});

private:
  bool moveStreams();
  bool runCores();

  core::KernelSet kernelSet_;
  ArrayState array_;
  ThreadPool pool_;
  std::vector<std::byte> inFlight_;
  Watchdog watchdog_;
};

} // namespace npuvae::sim
