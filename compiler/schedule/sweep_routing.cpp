#include "compiler/schedule/sweep_routing.h"

namespace npuvae::schedule {

using namespace core;
using device::kCoreRows;

void routeChunks(MemtilePlan &memtile, const overlay::Path &path, int64_t chunkBytes) {
  const MemtilePlan::BufferId ring = memtile.addRing(chunkBytes, kChunkSlots);
  memtile.write(path.memtileIn, ring, {contiguous(chunkBytes)});
  memtile.read(path.memtileOut, ring, {contiguous(chunkBytes)});
}

void joinResults(MemtilePlan &memtile, const ResultUnits &units, int slots) {
  // Each core has a ring of its own. Under one shared lock, a fast core could take a slow one's
  // slot.
  std::array<MemtilePlan::BufferId, kCoreRows> rings{};
  for (MemtilePlan::BufferId &ring : rings)
    ring = memtile.addRing(units.bytes + units.junkBytes, slots);
  for (int64_t unit = 0; unit < units.count; ++unit) {
    for (int row = 0; row < kCoreRows; ++row) {
      const overlay::Path path = overlay::resultPath(row);
      memtile.write(path.memtileIn, rings[row], units.fill);
      memtile.read(path.memtileOut, rings[row], {contiguous(units.bytes)});
    }
  }
}

void Router::addGatherRing(int64_t unitBytes) {
  if (unitBytes > 0)
    gatherRing_ = memtile_.addRing(kCoreRows * unitBytes, 2);
}

void Router::routeGather(const Gather &gather, int64_t fetches) {
  const Window &window = gather.window;
  memtile_.write(
      overlay::kActivations.memtileIn, gatherRing_,
      {contiguous(window.columns * kPixelBytes), every(gather.pitch * kPixelBytes, window.rows),
       every(kCoreRows * gather.unitBytes(), gather.parts),
       every(gather.coresPerPlane() * gather.unitBytes(), fetches * gather.planesPerPass)});
  memtile_.read(overlay::kActivations.memtileOut, gatherRing_,
                {contiguous(chunkBytes() / kCoreRows),
                 every(gather.unitBytes(), fetches * gather.parts * kCoreRows),
                 every(gather.pieceBytes, gather.unitPieces)});
}

void Router::routeWeightChunks() {
  if (const int64_t bytes = plan_.rings.chunk(Fifo::Weights); bytes > 0)
    routeChunks(memtile_, overlay::kWeights, bytes);
}

ResultUnits Router::unitPerPass() const {
  const Format format = plan_.sweep.store.value_or(Format::Bf16);
  const int64_t pieces = plan_.tiling.pieces();
  const int64_t pieceBytes = kPiecePixels * pixelBytes(format);
  const int64_t slotBytes = plan_.rings.chunk(Fifo::Results);
  // Each piece overwrites the junk that pads the one before.
  Pattern fill = {contiguous(slotBytes), every(pieceBytes, pieces)};
  // A core encodes squares of 8 pixels, and DRAM holds quads.
  if (format == Format::Bfp16)
    fill = {contiguous(kQuadBytes), every(kPlaneBlocks * kQuadBytes, 2),
            every(kQuadBytes, kPlaneBlocks),
            every(kPlaneBlocks * kOperandBytes, pieces * kPiecePixels / kOperandRows)};
  return {pieces * pieceBytes, slotBytes - pieceBytes, fill, plan_.passes};
}

std::optional<MemtileProgram> Router::assign(const ResultUnits &results, int resultSlots) const {
  MemtilePlan whole = memtile_;
  if (plan_.sweep.store)
    joinResults(whole, results, resultSlots);
  return whole.assign();
}

} // namespace npuvae::schedule
