#include "compiler/conversion/tile_to_array/jobs.h"
#include "device/timing.h"

namespace npuvae::lowering {
namespace {

using namespace schedule;

/// Moves one plane's pixels in reading order. In this job a strip is a plane.
std::optional<ShimTask> planeOf(mlir::Value grid, Storage &storage) {
  const Extent extent = tile::gridTypeOf(grid).extent();
  const GridLayout &layout = storage.layoutOf(grid);
  std::optional<device::Descriptor> descriptor = describe(
      {contiguous(extent.width * core::kPixelBytes), every(layout.rowBytes(), extent.rows())},
      device::TileKind::Shim);
  if (!descriptor)
    return std::nullopt;
  descriptor->length = toWords(extent.pixels * core::kPixelBytes);
  return ShimTask{{{.buffer = storage.bufferOf(grid),
                    .descriptor = *descriptor,
                    .offset = layout.originOffset(0),
                    .perStrip = layout.planeBytes()}}};
}

} // namespace

// The memtile hands what one shim channel reads to another, and no core takes part.
llvm::FailureOr<Job> lowerRegrid(tile::RegridOp regrid, Storage &storage) {
  constexpr int64_t kMaxChunkPixels = 1024;
  const Extent extent = regrid.getType().extent();
  const Pattern chunk = {
      contiguous(largestDivisor(extent.pixels, kMaxChunkPixels) * core::kPixelBytes)};
  MemtilePlan memtile;
  const MemtilePlan::BufferId ring = memtile.addRing(chunk[0].count * device::kWordBytes, 4);
  memtile.write(overlay::kActivations.memtileIn, ring, chunk);
  memtile.read(overlay::resultPath(0).memtileOut, ring, chunk);

  const std::optional<MemtileProgram> program = memtile.assign();
  const std::optional<ShimTask> fetch = planeOf(regrid.getInput(), storage);
  const std::optional<ShimTask> store = planeOf(regrid.getResult(), storage);
  if (!program || !fetch || !store)
    return regrid.emitError("the image's rows are too long for a shim's descriptor");
  Phase phase{.grid = {.across = extent.planes()},
              .strips = extent.planes(),
              .fetch = *fetch,
              .store = *store,
              .memtile = *program};
  const auto bytes = static_cast<double>(extent.pixels * extent.planes() * core::kPixelBytes);
  // With few planes, the few channels are the bound.
  const double cycles =
      std::max(2 * bytes / timing::kDramBothWaysBytesPerCycle,
               bytes / static_cast<double>(phase.columns()) / timing::kShimBytesPerCycle);
  phase.roundCycles = cycles / static_cast<double>(phase.rounds());
  return Job{{phase}, cycles, "DMA only"};
}

} // namespace npuvae::lowering
