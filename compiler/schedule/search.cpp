#include "compiler/schedule/search.h"

#include "compiler/schedule/cost.h"
#include "compiler/schedule/sweep_routing.h"

#include <algorithm>

namespace npuvae::schedule {
namespace {

// Beyond these a tile overflows a descriptor's wrap or some memory, whatever the sweep.
constexpr int64_t kMaxWidth = 60;
constexpr int64_t kMaxCorePixels = 512;
constexpr int64_t kMaxChunkBlocks = 48;

std::vector<int64_t> chunkBlockChoices(const Sweep &sweep) {
  if (!sweep.isProduct())
    return {0};
  std::vector<int64_t> divisors;
  const int64_t blocks = summedBlocks(sweep, sweep.terms[0]);
  for (int64_t divisor = 1; divisor <= std::min(blocks, kMaxChunkBlocks); ++divisor)
    if (blocks % divisor == 0)
      divisors.push_back(divisor);
  return divisors;
}

/// A shim task has one iteration counter and one run count for all of a tile's turns.
bool fitsOneShimTask(const SweepPlan &plan) {
  // A doubling's store uses every dimension, and so has none left to split a long run over.
  const int64_t longestRun = specOf(device::TileKind::Shim).maxWrap * device::kWordBytes;
  if (plan.sweep.doubles && plan.store && plan.store->columns * core::kPixelBytes > longestRun)
    return false;
  // Nor has a window of strided columns, whose planes must all be iterations.
  const auto outgrowsIterations = [](const Window &window) {
    return window.columnStep > 1 && window.rows > 1 &&
           window.planes * window.turns > device::kMaxIterations;
  };
  if (plan.store && outgrowsIterations(*plan.store))
    return false;
  return std::ranges::all_of(plan.fetches, [&](const Window &window) {
    if (outgrowsIterations(window))
      return false;
    if (window.rereads)
      return window.turns <= device::kMaxRuns;
    return !plan.fetchesAlternate || window.turns <= device::kMaxIterations;
  });
}

} // namespace

std::vector<TilingChoice> rankTilings(const Sweep &sweep) {
  std::multimap<double, Tiling> byCycles;
  const auto consider = [&](const Tiling &tiling) {
    if (const std::optional<SweepPlan> plan = planSweep(sweep, tiling);
        plan && fitsOneShimTask(*plan))
      byCycles.emplace(estimateCycles(*plan), tiling);
  };
  const std::vector<int64_t> blockChoices = chunkBlockChoices(sweep);
  for (int64_t planes = device::kCoreRows; planes >= 1; planes /= 2)
    for (int64_t width = kQuadPixels; width <= kMaxWidth; width += kQuadPixels)
      for (int64_t rows = 1; rows * width <= kMaxCorePixels; ++rows)
        for (const int64_t blocks : blockChoices) {
          if (rows * width % core::kPiecePixels != 0)
            continue;
          consider({rows, width, planes, blocks, false, false});
          if (sweep.isProduct()) {
            consider({rows, width, planes, blocks, true, false});
            consider({rows, width, planes, blocks, false, true});
            consider({rows, width, planes, blocks, true, true});
          }
        }

  std::vector<TilingChoice> choices;
  choices.reserve(byCycles.size());
  for (const auto &[cycles, tiling] : byCycles)
    choices.push_back({tiling, cycles});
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
