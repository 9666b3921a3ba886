#pragma once

#include "runtime/sim/dram_port.h"
#include "runtime/sim/firmware.h"
#include "runtime/sim/timed_channel.h"
#include "runtime/sim/watchdog.h"

namespace npuvae::sim {

/// Steps the array's parties, which are the streams, the cores and the firmware, in order of time.
/// Each is either due at some time, or sleeps until what it waits for changes.
class TimedArray {
public:
  /// The options and the courses outlive this.
  TimedArray(core::KernelSet loaded, const MappedBuffers &host, const TimingOptions &options,
             Courses &courses, Pace pace);

  /// Later runs use this set's overlay. If another is loaded, the next run waits for the switch.
  void load(core::KernelSet kernelSet);

  /// Gives later runs other buffers.
  void map(const MappedBuffers &host) { array_.map(host); }

  /// One NPU run. Gives all activity so far as the firmware reaches each of the ascending byte
  /// offsets, and once more at the end.
  std::vector<Activity> run(std::span<const std::byte> stream, std::span<const int64_t> marks);

private:
  static constexpr int kNoTile = -1;

  struct End;

  struct alignas(64) Place {
    Sleepers sleepers;
    std::vector<End *> ends;
    /// Null unless the tile is a core.
    TimedCore *core = nullptr;
  };

  /// One of a stream's channels.
  struct alignas(64) End {
    Sleepers &sleepers;
    TimedCore *core;
    int tile;
    uint32_t controlRegister;
    TimedChannel channel;
  };

  struct alignas(64) Flow {
    /// The source, then the sinks.
    std::vector<End> ends;
    const DmaChannel *shim = nullptr;
    /// Of the transfer under way. Zero while the stream stands still.
    int64_t words = 0;
    /// A core that runs ahead may put this in the future.
    double start = 0;
    bool awaitsDram = false;
  };

  /// These give the time at which the party is due again, or kNever.
  double resume(int party);
  double stepFirmware();
  double stepStream(int party);
  double startTransfer(int party);

  void schedule(int party, double due);
  void resumeSleepers();
  [[noreturn]] void reportDeadlock();
  void handBack();
  Activity soFar() const;

  void prepareAccess(const device::Instruction &instruction, device::Tile tile);
  void wakeCore(TimedCore &core);
  void finishTransfer(int party);

  const TimingOptions &options_;
  TimedCore::Context context_;
  double switchCycles_ = 0;
  ArrayState array_;
  DramPort dram_;
  Watchdog watchdog_;
  std::unique_ptr<Firmware> firmware_;

  StreamSet awake_;
  /// By the tile's index.
  std::vector<Place> places_;
  std::vector<TimedCore> cores_;
  std::vector<Flow> flows_;
  /// The streams are the first parties, then come the cores.
  int firstCore_;
  int firmwareParty_;

  double now_ = 0;
  Agenda agenda_;
  /// The index of the tile on which the firmware sleeps.
  int firmwareAwaits_ = kNoTile;
  bool wakesFirmware_ = false;

  /// All but the cores' work.
  Activity activity_;
  std::span<const int64_t> marks_;
  std::vector<Activity> atMarks_;
};

} // namespace npuvae::sim
