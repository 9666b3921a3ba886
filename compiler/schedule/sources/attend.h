#pragma once

#include "compiler/schedule/script_cycles.h"
#include "compiler/schedule/sources/product.h"
#include "compiler/schedule/sources/softmax.h"

#include <ranges>

namespace npuvae::schedule {

/// softmax(queries * keys) * values, with a running softmax. The queries are its one term, and a
/// tile has one product for each step of keys. The keys and values travel as weights.
class Attend final : public Product {
public:
  /// A step takes this many rows of keys. A core has no room for more scores, and with fewer, the
  /// sums over keys would be too short for the matrix kernel.
  static constexpr int64_t kKeyRows = 2;
  static constexpr int64_t kStepKeys = kKeyRows * core::kPiecePixels;

  Attend(int64_t depth, int64_t keys, int64_t valueParts = 1)
      : Product({{depth}}), keys(keys), valueParts(valueParts) {}

  struct Memory {
    int64_t state;
    /// A bias of zeros, which follows the state's totals and is cleared with them.
    int64_t zeros = state + sizeof(core::SoftmaxState);
    int64_t scores = zeros + core::kBiasBytes;
    int64_t end = scores + kKeyRows * core::kSumsPieceBytes;
  };

  /// The planes of values that a core takes for each row of keys.
  int64_t valuePlanes(const SweepPlan &plan) const { return plan.passes * valueParts; }

  /// A chunk of weights holds as many planes of values as of keys, for each row of a step.
  static int64_t planesPerChunk(const Tiling &tiling) { return tiling.blocks / core::kPlaneBlocks; }

  /// A core keeps all its planes of the result as sums, so it has room for one row of queries.
  bool suits(const Sweep &sweep, const Tiling &tiling) const override {
    return tiling.width == core::kPiecePixels && tiling.rows == 1 && tiling.resident &&
           suitsMatrixKernel(tiling) && suitsTokensAsWeights(tiling);
  }

  std::optional<CoreNeeds> plan(SweepPlan &plan) const override {
    // A lock counts how often the queries are read, so they are fetched again before it overflows.
    const int64_t steps = ceilDiv(keys, kStepKeys);
    plan.segments = segmentsFor(steps);
    std::optional<CoreNeeds> needs = planTerms(plan, roundUp(steps, plan.segments));
    if (!needs || valuePlanes(plan) % planesPerChunk(plan.tiling) != 0)
      return std::nullopt;
    plan.weightChunks += plan.products * (valuePlanes(plan) / planesPerChunk(plan.tiling));
    needs->weightChunkBytes *= kKeyRows;
    needs->resultSlots = needs->workPieces = plan.passes;
    needs->ownBytes = Memory{0}.end;
    return needs;
  }

  std::optional<MemtileProgram> route(const SweepPlan &plan, int64_t stripTiles) const override {
    // The queries are read more often than the locks of two slots could count.
    ProductRouter router(plan, /*residentSlots=*/1);
    router.routeTokensAsWeights(
        {kKeyRows, plan.terms[0].planes(), planesPerChunk(plan.tiling), /*areTransposed=*/false},
        2);
    router.routeTokensAsWeights({kKeyRows, valuePlanes(plan), 1, /*areTransposed=*/true}, 2);
    // All products move the same, and the memtile's chains loop.
    router.routeTerms(1);
    return router.finish(router.unitPerPass());
  }

  double coreCycles(const SweepPlan &plan) const override {
    using namespace core;
    const SoftmaxCycles softmax;
    const double encode = callCycles<Opcode::EncodeByBlock>(kAnyBuffer, kOtherBuffer);
    const double encodeLowParts =
        2 * callCycles<Opcode::ToBricks>(kAnyBuffer) + dropBlocksCycles() + encode;
    const double advanceSoftmax =
        callCycles<Opcode::StartSums>(kAnyBuffer, kKeyRows, kOtherBuffer) +
        SoftmaxCycles::raiseReferences(kKeyRows, false) + 6 * kIndexCycles +
        kKeyRows * (softmax.exponentiate + softmax.addTotals + encode +
                    (valueParts > 1 ? encodeLowParts : 0));
    const int64_t planes = planesPerChunk(plan.tiling);
    const auto multiply = [&](int64_t outputs) {
      return multiplyCycles(plan.tiling, kKeyRows * kPlaneBlocks, outputs);
    };
    const double addChunk =
        kSlotCycles + 3 * kIndexCycles +
        (valueParts == 1 ? multiply(planes * kPlaneChannels)
                         : static_cast<double>(planes) *
                               (multiply(kPlaneChannels) + 5 * kIndexCycles + 3 * kDivisionCycles));
    const int64_t chunks = valuePlanes(plan) / planes;
    return productCycles(plan, plan.passes, kStepKeys) +
           static_cast<double>(plan.products) *
               (advanceSoftmax + static_cast<double>(chunks) * addChunk) +
           SoftmaxCycles::raiseReferences(kKeyRows, true) + softmax.invertTotals +
           static_cast<double>(plan.passes) * softmax.scalePixels;
  }

  std::strong_ordering operator<=>(const Attend &) const = default;

  int64_t keys;
  /// With 3, the values are split, and so are the exponentials that weigh them.
  int64_t valueParts;

private:
  /// All segments have as many steps, so the last is filled up with idle ones. This wastes fewest.
  static int64_t segmentsFor(int64_t steps) {
    const int64_t fewest = ceilDiv(steps, device::kMaxLockValue);
    return std::ranges::min(std::views::iota(fewest, 2 * fewest + 1), {},
                            [&](int64_t segments) { return roundUp(steps, segments); });
  }
};

} // namespace npuvae::schedule
