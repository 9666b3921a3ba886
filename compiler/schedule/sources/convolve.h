#pragma once

#include "compiler/schedule/script_cycles.h"
#include "compiler/schedule/sources/product.h"

namespace npuvae::schedule {

/// A sum of convolutions with constant weights.
class Convolve final : public Product {
public:
  /// A tile has one product for each pass and corner.
  int64_t corners() const { return doubles ? 4 : 1; }

  int64_t maxAddends() const override { return 1; }

  bool suits(const Sweep &sweep, const Tiling &tiling) const override {
    return suitsMatrixKernel(tiling) && (bandPlanes == 0 || suitsBands(tiling)) &&
           !(doubles && sweep.encodes()) && fitsShim(sweep);
  }

  std::optional<CoreNeeds> plan(SweepPlan &plan) const override {
    std::optional<CoreNeeds> needs = planTerms(plan, plan.passes * corners());
    if (!needs)
      return std::nullopt;
    needs->weightChunkBytes =
        roundUp(needs->weightChunkBytes, core::kBufferAlignment) + core::kBiasBytes;
    if (bandPlanes != 0)
      plan.fetches[0].window.rereads = false;
    if (doubles && plan.store) {
      plan.store->rowParities = 2;
      plan.store->rowsPerTile *= 2;
      plan.store->columns = plan.store->columnsPerTile *= 2;
    }
    return needs;
  }

  std::optional<MemtileProgram> route(const SweepPlan &plan, int64_t stripTiles) const override {
    ProductRouter router(plan);
    if (plan.tiling.keepsWeights)
      routeKeptWeights(router.memtile(), plan, stripTiles);
    else
      router.routeWeightChunks();
    router.routeTerms(plan.products);

    ResultUnits results = router.unitPerPass();
    if (doubles && plan.store) {
      if (results.junkBytes != 0)
        return std::nullopt;
      // A unit is two products, whose pixels take turns along the even or the odd rows.
      results = {.bytes = 2 * results.bytes,
                 .junkBytes = 0,
                 .fill = {contiguous(core::kPixelBytes),
                          every(2 * core::kPixelBytes, plan.tiling.pieces() * core::kPiecePixels),
                          every(core::kPixelBytes, 2)},
                 .count = plan.products / 2};
    }
    return router.finish(results);
  }

  double coreCycles(const SweepPlan &plan) const override {
    const double start =
        callCycles<core::Opcode::StartSums>(kAnyBuffer, plan.tiling.pieces(), kAnyBuffer);
    return productCycles(plan, plan.products, resultOutputs(plan.sweep)) +
           static_cast<double>(plan.products) * start;
  }

  std::strong_ordering operator<=>(const Convolve &) const = default;

  /// Whether four convolutions give the four corners of each 2x2 square of the result. The sweep's
  /// extent is then that of one corner.
  bool doubles = false;
  /// If not 0, each band of this many planes of the result sums over input channels of its own.
  int64_t bandPlanes = 0;

private:
  /// Constant weights can be packed for less than a plane.
  int64_t summedBlocks(const Term &term) const override {
    const int64_t blocks = fewestBlocks(term);
    return blocks < core::kPlaneBlocks ? blocks : Product::summedBlocks(term);
  }

  /// A shim has descriptors for four fetches beside the weights, or for three and their tables.
  bool fitsShim(const Sweep &sweep) const {
    const bool hasTables = std::ranges::any_of(
        terms, [](const Term &term) { return term.staged && term.staged->usesTable; });
    return std::ssize(terms) + sweep.steps.addends <= (hasTables ? 3 : 4);
  }

  /// Each pass must be one band, and fetch that band's input.
  bool suitsBands(const Tiling &tiling) const {
    return tiling.planes == bandPlanes && !tiling.resident && !doubles && terms.size() == 1 &&
           !terms[0].staged;
  }

  /// The weights lie in two halves, so that one is fetched again while the cores read the other.
  static void routeKeptWeights(MemtilePlan &memtile, const SweepPlan &plan, int64_t stripTiles) {
    const int reads = static_cast<int>(plan.tilesPerWeightFetch(stripTiles));
    const int64_t firstHalf = roundUp(plan.weightBytes() / 2, device::kWordBytes);
    for (const int64_t bytes : {firstHalf, plan.weightBytes() - firstHalf}) {
      const MemtilePlan::BufferId half = memtile.addRing(bytes, 1, reads);
      memtile.write(overlay::kWeights.memtileIn, half, {contiguous(bytes)});
      memtile.read(overlay::kWeights.memtileOut, half, {contiguous(bytes)});
    }
  }
};

} // namespace npuvae::schedule
