#pragma once

#include "compiler/schedule/sources/pixelwise.h"

namespace npuvae::schedule {

/// Reads an image whose channels are [slice][channel], and stores them as the slices of a larger
/// image. The sweep's extent is that of one slice.
class Spread final : public Pixelwise {
public:
  explicit Spread(const Slicing &slicing) : slicing(slicing) {}

  /// Whether a slice may start inside a plane, so that each piece comes from two.
  static bool straddlesPlanes(const Sweep &sweep) {
    return sweep.extent.channels % core::kPlaneChannels != 0;
  }

  bool suits(const Sweep &sweep, const Tiling &tiling) const override {
    return Pixelwise::suits(sweep, tiling) && sweep.store == Format::Bf16 && !sweep.gathersMoments;
  }

  std::optional<CoreNeeds> plan(SweepPlan &plan) const override {
    plan.slices = slicing.count();
    if (plan.store)
      plan.store->strideOver(slicing);
    Gather gather = plan.tileGather();
    gather.window.shift.channels = plan.sweep.extent.channels;
    return planGather(plan, gather, straddlesPlanes(plan.sweep) ? 2 : 1);
  }

  std::strong_ordering operator<=>(const Spread &) const = default;

  Slicing slicing;
};

} // namespace npuvae::schedule
