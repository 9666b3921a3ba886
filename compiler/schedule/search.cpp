#include "compiler/schedule/search.h"

#include "compiler/schedule/cost.h"
#include "compiler/schedule/sweep_routing.h"

#include <algorithm>

namespace npuvae::schedule {
namespace {

// Beyond these a tile overflows a descriptor's wrap or some memory, whatever the sweep.
constexpr int64_t kMaxWidth = 60;
constexpr int64_t kMaxCorePixels = 512;

/// A shim task has one iteration counter and one run count for all of a tile's turns.
bool fitsOneShimTask(const SweepPlan &plan) {
  // A store of even and odd rows uses every dimension, and has none left to split a long run over.
  const int64_t longestRun = specOf(device::TileKind::Shim).maxWrap * device::kWordBytes;
  if (plan.store && plan.store->rowParities > 1 &&
      plan.store->columns * core::kPixelBytes > longestRun)
    return false;
  // So does a window of strided columns, whose planes must therefore all be iterations.
  const auto outgrowsIterations = [](const Window &window) {
    return window.columnStep > 1 && window.rows > 1 &&
           window.planes * window.turns > device::kMaxIterations;
  };
  if (plan.store && outgrowsIterations(*plan.store))
    return false;
  return std::ranges::all_of(plan.fetches, [&](const Fetch &fetch) {
    const Window &window = fetch.window;
    if (outgrowsIterations(window))
      return false;
    if (window.rereads)
      return window.turns <= device::kMaxRuns;
    return !plan.fetchesAlternate || window.turns <= device::kMaxIterations;
  });
}

/// Each slot of a ring has a descriptor of its own.
bool fitsCoreDescriptors(const SweepPlan &plan) {
  int64_t slots = 0;
  for (const core::Ring &ring : plan.rings.header.rings)
    slots += ring.slots;
  return slots <= specOf(device::TileKind::Core).descriptors;
}

/// Planes that only fill up the last pass lengthen a grid's rows. Where a shim could then not step
/// over them, the grid must be cut into panels, which an input or an output cannot be.
bool padsRowsBeyondAStep(const SweepPlan &plan) {
  const int64_t planes = plan.passes * plan.tiling.planes;
  const auto isTooLong = [&](const Window &window) {
    const int64_t columns = plan.tilesAcross * window.columnsPerTile + window.columns;
    return toWords(columns * planes * core::kPixelBytes) * window.rowParities * window.rowStep >
           specOf(device::TileKind::Shim).maxStep;
  };
  return planes > plan.sweep.extent.planes() &&
         ((plan.store && isTooLong(*plan.store)) ||
          std::ranges::any_of(plan.fetches, isTooLong, &Fetch::window));
}

} // namespace

std::vector<TilingChoice> rankTilings(const Sweep &sweep) {
  std::multimap<std::pair<bool, double>, Tiling> byCost;
  const auto consider = [&](const Tiling &tiling) {
    if (const std::optional<SweepPlan> plan = planSweep(sweep, tiling);
        plan && fitsOneShimTask(*plan) && fitsCoreDescriptors(*plan))
      byCost.emplace(std::pair(padsRowsBeyondAStep(*plan), estimate(*plan).cost()), tiling);
  };
  for (int64_t planes = device::kCoreRows; planes >= 1; planes /= 2)
    for (int64_t width = kQuadPixels; width <= kMaxWidth; width += kQuadPixels)
      for (int64_t rows = 1; rows * width <= kMaxCorePixels; ++rows)
        if (rows * width % core::kPiecePixels == 0)
          std::ranges::for_each(sweep.source->tilingsLike({rows, width, planes}), consider);

  std::vector<TilingChoice> choices;
  choices.reserve(byCost.size());
  for (const auto &[rank, tiling] : byCost)
    choices.push_back({tiling, rank.second});
  return choices;
}

std::optional<TilingChoice> firstRoutable(const Sweep &sweep,
                                          std::span<const TilingChoice> choices) {
  for (const TilingChoice &choice : choices)
    if (const auto plan = planSweep(sweep, choice.tiling); plan && routeSweep(*plan))
      return choice;
  return std::nullopt;
}

const std::optional<TilingChoice> &TilingSearch::best(const Sweep &sweep) {
  const auto [answer, isNew] = answers_.try_emplace(sweep);
  if (isNew)
    answer->second = firstRoutable(sweep, rankTilings(sweep));
  return answer->second;
}

} // namespace npuvae::schedule
