// The simulator's timing-only mode: it follows the instruction bytes, the descriptors, the locks
// and the cores' scripts, but moves no data. Every figure that it gives is modelled, apart from the
// counts of bytes and products. docs/simulator.md has the method and its calibration.
#pragma once

#include "device/device_program.h"
#include "device/overlay.h"
#include "device/timing.h"
#include "npu_kernels/core_program.h"

#include <functional>
#include <optional>
#include <span>
#include <string_view>

namespace npuvae::sim {

/// What happened in some stretch of time. The cycles of cores are summed over all of them.
struct Activity {
  double cycles = 0;
  int64_t bytesRead = 0;
  int64_t bytesWritten = 0;
  /// Executed by the matrix units.
  int64_t macs = 0;
  double matrixCycles = 0;
  double vectorCycles = 0;
  double scriptCycles = 0;
  /// That the DRAM port and the firmware were busy, waits excluded.
  double dramCycles = 0;
  double firmwareCycles = 0;

  double milliseconds() const { return timing::toMilliseconds(cycles); }
  int64_t dramBytes() const { return bytesRead + bytesWritten; }
  Activity &operator+=(const Activity &more);
  Activity operator-(const Activity &earlier) const;
  Activity operator*(int64_t times) const;
};

/// For one image of many. A run's dispatch, and any switch of overlays before it, count towards its
/// first layer.
struct Timing {
  Activity total;
  std::vector<Activity> runs;
  /// One for each of the program's layers. If a core is busy where one starts, the earlier layer
  /// is credited with its work on the slots that it already has.
  std::vector<Activity> layers;
};

/// A time during which a core or a shim channel is busy with one thing.
struct Span {
  device::Tile tile;
  std::string_view what;
  double start;
  double end;
};

struct TimingOptions {
  timing::Assumptions assumptions;
  std::function<void(const Span &)> onSpan;

  // For modelling other people's designs.
  std::vector<overlay::Route> routes = overlay::routes();
  /// The cycles of a kernel call that stands in for one that we do not have.
  std::function<std::optional<double>(const core::Step &)> standIn;
};

/// Throws what the simulator would, short of what only the data would show.
Timing modelTiming(const device::DeviceProgram &program, const TimingOptions &options = {});

/// A timing for each of the assumptions. They share the interpretation of the scripts.
std::vector<Timing> modelTimings(const device::DeviceProgram &program,
                                 std::span<const timing::Assumptions> assumptions);

} // namespace npuvae::sim
