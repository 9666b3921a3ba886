#pragma once

#include "compiler/schedule/sources/pixelwise.h"

namespace npuvae::schedule {

/// Reads a grid as it is.
class Load final : public Pixelwise {
public:
  using Pixelwise::Pixelwise;

  int64_t maxAddends() const override { return inputParts == 1 ? 2 : 0; }

  std::optional<CoreNeeds> plan(SweepPlan &plan) const override {
    return planGather(plan, plan.tileGather());
  }

  std::strong_ordering operator<=>(const Load &) const = default;
};

} // namespace npuvae::schedule
