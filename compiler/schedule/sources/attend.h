#pragma once

#include "compiler/schedule/script_cycles.h"
#include "compiler/schedule/sources/product.h"
#include "compiler/schedule/sources/softmax.h"

namespace npuvae::schedule {

/// softmax(queries * keys) * values, with a running softmax. The queries are its one term, and a
/// tile has one product for each row of keys. The keys and values travel as weights.
class Attend final : public Product {
public:
  Attend(int64_t depth, int64_t keys, bool splitsScores = false, int64_t valueParts = 1)
      : Product({{depth}}), keys(keys), splitsScores(splitsScores), valueParts(valueParts) {}

  /// Beside the state of its softmax, a core keeps one fp32 piece of scores, and a BF16 piece of
  /// low parts if it splits anything.
  struct Memory : SoftmaxMemory {
    using SoftmaxMemory::SoftmaxMemory;
    int64_t scores = end;
    int64_t lows = scores + core::kSumsPieceBytes;
  };

  /// The planes of values that a core takes for each row of keys.
  int64_t valuePlanes(const SweepPlan &plan) const { return plan.passes * valueParts; }

  /// A chunk of weights holds as many planes of values as of keys.
  static int64_t planesPerChunk(const Tiling &tiling) { return tiling.blocks / core::kPlaneBlocks; }

  /// A core keeps all its planes of the result as sums, so it has room for one row of queries.
  bool suits(const Sweep &sweep, const Tiling &tiling) const override {
    return tiling.width == core::kPiecePixels && tiling.rows == 1 && tiling.resident &&
           suitsMatrixKernel(tiling) && suitsTokensAsWeights(tiling);
  }

  std::optional<CoreNeeds> plan(SweepPlan &plan) const override {
    // A lock counts how often the queries are read, so they are fetched again before it overflows.
    const int64_t keyRows = ceilDiv(keys, core::kPiecePixels);
    plan.segments = ceilDiv(keyRows, device::kMaxLockValue);
    std::optional<CoreNeeds> needs = planTerms(plan, roundUp(keyRows, plan.segments));
    if (!needs || valuePlanes(plan) % planesPerChunk(plan.tiling) != 0)
      return std::nullopt;
    plan.weightChunks += plan.products * (valuePlanes(plan) / planesPerChunk(plan.tiling));
    needs->resultSlots = needs->workPieces = plan.passes;
    needs->ownBytes =
        Memory(plan.tiling, 0).lows + (splitsScores || valueParts > 1 ? core::kPieceBytes : 0);
    return needs;
  }

  std::optional<MemtileProgram> route(const SweepPlan &plan, int64_t stripTiles) const override {
    // The queries are read more often than the locks of two slots could count.
    ProductRouter router(plan, /*residentSlots=*/1);
    router.routeTokensAsWeights(plan.terms[0].planes(), /*areTransposed=*/false);
    router.routeTokensAsWeights(valuePlanes(plan), /*areTransposed=*/true);
    // All products move the same, and the memtile's chains loop.
    router.routeTerms(1);
    return router.finish(router.unitPerPass());
  }

  double coreCycles(const SweepPlan &plan) const override {
    using namespace core;
    const SoftmaxCycles softmax;
    const auto rescale = [](int64_t pieces) {
      return callCycles<Opcode::Rescale>(kAnyBuffer, pieces, kAnyBuffer);
    };
    const double advanceSoftmax = callCycles<Opcode::Fill>(kAnyBuffer, kSumsPieceBytes, 0) +
                                  callCycles<Opcode::Narrow>(kAnyBuffer, kAnyBuffer) +
                                  callCycles<Opcode::Copy>(kAnyBuffer, kAnyBuffer, kPieceBytes) +
                                  softmax.raisePeaks + 2 * softmax.exponentiate + rescale(1) +
                                  callCycles<Opcode::ToBricks>(kAnyBuffer) + rescale(plan.passes) +
                                  softmax.addTotals + encodeCycles(Packing::ByBlock) +
                                  3 * kIndexCycles;
    const double splitting =
        (splitsScores ? callCycles<Opcode::NarrowLow>(kAnyBuffer, kAnyBuffer) : 0) +
        (valueParts > 1 ? callCycles<Opcode::Copy>(kAnyBuffer, kAnyBuffer, kPieceBytes) +
                              dropBlocksCycles(Packing::ByBlock) + encodeCycles(Packing::ByBlock)
                        : 0);
    const auto planes = static_cast<double>(valuePlanes(plan));
    const double addValues =
        planes * (multiplyCycles(plan.tiling, kPlaneBlocks, kPlaneChannels) + 3 * kIndexCycles) +
        planes / static_cast<double>(planesPerChunk(plan.tiling)) *
            (kSlotCycles + 3 * kIndexCycles);
    return productCycles(plan, plan.passes, kPlaneChannels) +
           static_cast<double>(plan.products) * (advanceSoftmax + splitting + addValues) +
           softmax.invertTotals + static_cast<double>(plan.passes) * softmax.scalePixels;
  }

  std::strong_ordering operator<=>(const Attend &) const = default;

  int64_t keys;
  /// Whether the softmax sees the scores' low parts too.
  bool splitsScores;
  /// With 3, the values are split, and so are the exponentials that weigh them.
  int64_t valueParts;
};

} // namespace npuvae::schedule
