#include "compiler/schedule/sweep_plan.h"

#include <algorithm>
#include <utility>

namespace npuvae::schedule {
namespace {

using namespace core;

bool suitsTheKernels(const Sweep &sweep, const Tiling &tiling) {
  if (tiling.planes < 1 || device::kCoreRows % tiling.planes != 0 || tiling.rows < 1 ||
      tiling.width < 1 || tiling.width % kQuadPixels != 0 ||
      tiling.rows * tiling.width % kPiecePixels != 0)
    return false;
  // A transposed piece is stored whole, so it must be one row of tokens.
  if (sweep.store == Format::Bfp16Transposed && tiling.width != kPiecePixels)
    return false;
  return sweep.steps.addends <= sweep.source->maxAddends() && sweep.source->suits(sweep, tiling);
}

/// A shim task is one chain of descriptors, run again and again. Says whether the fetches make one.
bool chainFetches(SweepPlan &plan) {
  const auto any = [&](auto test) { return std::ranges::any_of(plan.fetches, test); };
  plan.fetchesAlternate =
      std::ranges::count(plan.fetches, false, &Fetch::comesOnce) > 1 &&
      any([](const Fetch &f) { return !f.comesOnce && f.window.turns * f.window.repeats > 1; });
  // Every run of the chain is alike, so the first cannot fetch something more.
  if (plan.fetchesAlternate)
    return !any(&Fetch::comesOnce);
  // Only running a descriptor again reads the same planes again, and that runs the whole chain.
  return plan.fetches.size() == 1 ||
         !any([](const Fetch &f) { return f.window.rereads && f.window.turns > 1; });
}

void repeatForParts(SweepPlan &plan) {
  const int64_t parts = countOf(plan.sweep.parts);
  if (parts == 1 || !plan.store)
    return;
  plan.slices *= parts;
  plan.store->interleave(plan.slices);
  for (Fetch &fetch : plan.fetches)
    fetch.window.shift.stays = parts;
}

/// The weights lie at one end of the memory, and whatever they are multiplied by at the other.
bool placeInCore(SweepPlan &plan, const CoreNeeds &needs) {
  CoreMemory memory;
  if (needs.weightChunkBytes > 0)
    memory.takeRing(plan.rings, Fifo::Weights, needs.weightChunkBytes);
  if (plan.sweep.gathersMoments)
    plan.momentsAddress = memory.take(plan.passes * kMomentsBytes);
  memory.takeRing(plan.rings, Fifo::Activations, needs.activationChunkBytes, CoreMemory::Top);
  plan.ownAddress = memory.take(needs.ownBytes, CoreMemory::Top);
  plan.workAddress = memory.take(needs.workPieces * kSumsPieceBytes, CoreMemory::Top);
  if (const std::optional<Format> format = plan.sweep.store)
    plan.rings.set(Fifo::Results, plan.workAddress,
                   std::max(kPiecePixels * pixelBytes(*format), needs.resultChunkBytes),
                   kSumsPieceBytes, needs.resultSlots);
  return !memory.overflows();
}

} // namespace

void CoreRings::set(Fifo fifo, int64_t address, int64_t bytes, int64_t slotBytes, int64_t slots) {
  header.rings[static_cast<int>(fifo)] = {
      static_cast<int32_t>(address), static_cast<int32_t>(slotBytes), static_cast<int32_t>(slots)};
  chunkBytes[static_cast<int>(fifo)] = bytes;
}

int64_t CoreMemory::take(int64_t bytes, End end) {
  const int64_t aligned = roundUp(bytes, kBufferAlignment);
  return end == Top ? top_ -= aligned : std::exchange(bottom_, bottom_ + aligned);
}

void CoreMemory::takeRing(CoreRings &rings, Fifo fifo, int64_t chunkBytes, End end) {
  const int64_t slotBytes = roundUp(chunkBytes, kBufferAlignment);
  rings.set(fifo, take(2 * slotBytes, end), chunkBytes, slotBytes, 2);
}

bool SweepPlan::tilesFitExactly() const {
  return tilesDown * tiling.tileRows() * tilesAcross * tiling.width == sweep.extent.pixels;
}

std::array<InnerTiles, 2> SweepPlan::innerTiles(int64_t halo) const {
  const auto along = [&](int64_t length, int64_t tile) {
    const int64_t first = ceilDiv(sweep.border + halo, tile);
    return InnerTiles{first, std::max<int64_t>((sweep.border + length - halo) / tile - first, 0)};
  };
  return {along(sweep.extent.pixels / sweep.extent.width, tiling.tileRows()),
          along(sweep.extent.width, tiling.width)};
}

Window SweepPlan::tileWindow(int64_t planes, int64_t turns) const {
  return {.margin = sweep.border,
          .rows = tiling.tileRows(),
          .columns = tiling.width,
          .rowsPerTile = tiling.tileRows(),
          .columnsPerTile = tiling.width,
          .planes = planes,
          .turns = turns};
}

Gather SweepPlan::tileGather() const {
  return {.planesPerPass = tiling.planes,
          .passes = passes,
          .unitPieces = tiling.pieces(),
          .pitch = tiling.width,
          .window = tileWindow(tiling.planes, passes)};
}

int64_t SweepPlan::tilesPerWeightFetch(int64_t stripTiles) const {
  // A lock counts the tiles that read the weights, and it cannot count higher.
  return tiling.keepsWeights ? largestDivisor(stripTiles, device::kMaxLockValue) : 1;
}

std::optional<SweepPlan> planSweep(const Sweep &sweep, const Tiling &tiling) {
  if (!suitsTheKernels(sweep, tiling))
    return std::nullopt;
  SweepPlan plan{.sweep = sweep,
                 .tiling = tiling,
                 .tilesDown = ceilDiv(sweep.extent.rows() + 2 * sweep.border, tiling.tileRows()),
                 .tilesAcross = ceilDiv(sweep.extent.width + 2 * sweep.border, tiling.width),
                 .passes = ceilDiv(sweep.extent.planes(), tiling.planes)};
  const Window ownPixels = plan.tileWindow(tiling.planes, plan.passes);
  if (sweep.store)
    plan.store = ownPixels;
  const std::optional<CoreNeeds> needs = sweep.source->plan(plan);
  plan.fetches.insert(plan.fetches.end(), sweep.steps.addends, {ownPixels});
  repeatForParts(plan);
  if (!needs || !chainFetches(plan) || !placeInCore(plan, *needs))
    return std::nullopt;
  return plan;
}

} // namespace npuvae::schedule
