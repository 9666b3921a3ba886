#pragma once

#include "compiler/schedule/script_cycles.h"
#include "compiler/schedule/sources/product.h"

namespace npuvae::schedule {

/// Tokens times other tokens, which travel as weights.
class Multiply final : public Product {
public:
  Multiply(int64_t depth, bool otherIsTransposed, bool inputIsTransposed = false)
      : Product({{.depth = depth, .isTransposed = inputIsTransposed}}),
        otherIsTransposed(otherIsTransposed) {}

  bool suits(const Sweep &sweep, const Tiling &tiling) const override {
    // A transposed piece is fetched whole.
    return suitsMatrixKernel(tiling) && suitsTokensAsWeights(tiling) &&
           (!terms[0].isTransposed || tiling.width == core::kPiecePixels);
  }

  std::optional<CoreNeeds> plan(SweepPlan &plan) const override {
    return planTerms(plan, plan.passes);
  }

  std::optional<MemtileProgram> route(const SweepPlan &plan, int64_t stripTiles) const override {
    ProductRouter router(plan);
    const int64_t planes = plan.tiling.blocks / core::kPlaneBlocks;
    router.routeTokensAsWeights({1, planes, planes, otherIsTransposed}, kChunkSlots);
    router.routeTerms(plan.products);
    return router.finish(router.unitPerPass());
  }

  double coreCycles(const SweepPlan &plan) const override {
    const double start =
        callCycles<core::Opcode::Fill>(kAnyBuffer, plan.tiling.pieces() * core::kSumsPieceBytes, 0);
    return productCycles(plan, plan.passes, resultOutputs(plan.sweep)) +
           static_cast<double>(plan.passes) * start;
  }

  std::strong_ordering operator<=>(const Multiply &) const = default;

  /// Whether the sum runs over the other grid's tokens, rather than over its channels.
  bool otherIsTransposed;
};

} // namespace npuvae::schedule
