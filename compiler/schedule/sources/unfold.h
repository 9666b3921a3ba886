#pragma once

#include "compiler/schedule/sources/pixelwise.h"

namespace npuvae::schedule {

/// Reads the slices of a strided image, and stores them as planes, [plane][slice]. The sweep's
/// extent is that of one slice.
class Unfold final : public Pixelwise {
public:
  Unfold(const Slicing &slicing, int64_t inputParts) : Pixelwise(inputParts), slicing(slicing) {}

  std::optional<CoreNeeds> plan(SweepPlan &plan) const override {
    plan.slices = slicing.count();
    if (plan.store)
      plan.store->interleave(plan.slices);
    Gather gather = plan.tileGather();
    gather.window.strideOver(slicing);
    return planGather(plan, gather);
  }

  std::strong_ordering operator<=>(const Unfold &) const = default;

  Slicing slicing;
};

} // namespace npuvae::schedule
