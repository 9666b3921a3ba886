#pragma once

#include "npu_kernels/host/kernel_cycles.h"
#include "runtime/sim/cycle_model.h"
#include "runtime/sim/dram_port.h"
#include "runtime/sim/firmware.h"
#include "runtime/sim/watchdog.h"

#include <queue>

namespace npuvae::sim {

/// Steps the array's parties, which are the streams, the cores and the firmware, in order of time.
/// Each is either due at some time, or sleeps until a lock or a queue of some tile changes.
class TimedArray {
public:
  /// The options outlive this.
  TimedArray(core::KernelSet loaded, const MappedBuffers &host, const TimingOptions &options);

  /// Later runs use this set's overlay. If another is loaded, the next run waits for the switch.
  void load(core::KernelSet kernelSet);

  /// One NPU run. Gives all activity so far as the firmware reaches each of the ascending byte
  /// offsets, and once more at the end.
  std::vector<Activity> run(std::span<const std::byte> stream, std::span<const int64_t> marks);

private:
  struct Event {
    double time;
    int party;
    friend auto operator<=>(const Event &, const Event &) = default;
  };

  struct Transfer {
    /// Zero while the stream stands still.
    int64_t words = 0;
    double start = 0;
    bool awaitsDram = false;
  };

  void schedule(int party, double after) { due_.push({now_ + after, party}); }
  void sleep(int party, device::Tile on) { sleepers_[on.index()].push_back(party); }
  void wake(device::Tile tile);
  void resume(int party);

  void stepFirmware();
  void stepCore(int party);
  double runUntilLock(Core &core);
  double cyclesOfKernel(const Core &core, const core::Step &call, double start);
  void stepStream(int party);
  void startTransfer(int party);
  void finishTransfer(int party);
  Activity soFar() const;

  const TimingOptions &options_;
  core::KernelSet kernelSet_;
  double switchCycles_ = 0;
  ArrayState array_;
  core::KernelCycles kernels_;
  DramPort dram_;
  Watchdog watchdog_;
  std::unique_ptr<Firmware> firmware_;
  /// The streams are the first parties, then come the cores.
  int firstCore_;
  int firmwareParty_;

  double now_ = 0;
  std::priority_queue<Event, std::vector<Event>, std::greater<>> due_;
  std::array<std::vector<int>, device::kColumns * device::kRows> sleepers_;
  std::vector<int> awake_;
  std::vector<Transfer> transfers_;
  Activity activity_;
  std::span<const int64_t> marks_;
  std::vector<Activity> atMarks_;
};

} // namespace npuvae::sim
