#include "compiler/conversion/tile_to_array/jobs.h"
#include "device/timing.h"

namespace npuvae::lowering {

std::optional<Job> copyJob(const StripGrid &grid, int64_t pixelsPerStrip, const ShimTask &fetch,
                           const ShimTask &store) {
  constexpr int64_t kMaxChunkPixels = 1024;
  const schedule::Pattern chunk = {
      schedule::contiguous(largestDivisor(pixelsPerStrip, kMaxChunkPixels) * core::kPixelBytes)};
  schedule::MemtilePlan memtile;
  const auto ring = memtile.addRing(chunk[0].count * device::kWordBytes, 4);
  memtile.write(overlay::kActivations.memtileIn, ring, chunk);
  memtile.read(overlay::resultPath(0).memtileOut, ring, chunk);
  const std::optional<schedule::MemtileProgram> program = memtile.assign();
  if (!program)
    return std::nullopt;

  Phase phase{
      .grid = grid, .strips = grid.count(), .fetch = fetch, .store = store, .memtile = *program};
  const auto bytes = static_cast<double>(phase.strips * pixelsPerStrip * core::kPixelBytes);
  // With few strips, the few channels are the bound.
  const double cycles =
      std::max(2 * bytes / timing::kDramBothWaysBytesPerCycle,
               bytes / static_cast<double>(phase.columns()) / timing::kShimBytesPerCycle);
  phase.roundCycles = cycles / static_cast<double>(phase.rounds());
  return Job{{phase}, cycles, "DMA only"};
}

} // namespace npuvae::lowering
