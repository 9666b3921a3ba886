#include "compiler/conversion/tile_to_array/jobs.h"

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

llvm::FailureOr<Job> lowerRegrid(tile::RegridOp regrid, Storage &storage) {
  const Extent extent = regrid.getType().extent();
  const std::optional<ShimTask> fetch = planeOf(regrid.getInput(), storage);
  const std::optional<ShimTask> store = planeOf(regrid.getResult(), storage);
  if (fetch && store)
    if (std::optional<Job> job =
            copyJob({.across = extent.planes()}, extent.pixels, *fetch, *store))
      return std::move(*job);
  return regrid.emitError("the image's rows are too long for a shim's descriptor");
}

} // namespace npuvae::lowering
