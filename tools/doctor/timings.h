// Times the NPU where the cycle model rests on other people's reports or on assumptions.
#pragma once

#include "runtime/xrt/xrt_backend.h"

#include <functional>

namespace npuvae::tool {

struct Measurement {
  std::string name;
  /// "us", "GB/s" or "cycles", which are those of the highest clock.
  std::string unit;
  double measured;
  /// What the cycle model has in its place.
  double modelled;
  /// The constant in device/timing.h that says so. A kernel's cycles are counted, and have none.
  std::string constant;

  /// How many times as long the NPU takes as the model says.
  double slowdown() const { return unit == "GB/s" ? modelled / measured : measured / modelled; }
  /// More than the model's own error explains.
  bool isSlow() const { return slowdown() > 2; }
};

/// Reports each that these sets can run, as soon as it has it. Throws if a run fails.
void measureTimings(const runtime::Npu &npu, core::KernelSets sets,
                    const std::function<void(const Measurement &)> &report);

} // namespace npuvae::tool
