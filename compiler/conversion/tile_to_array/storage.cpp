#include "compiler/conversion/tile_to_array/storage.h"

#include "compiler/support/blob_name.h"
#include "support/integer_math.h"

#include <mlir/IR/AsmState.h>

namespace npuvae::lowering {

using array::Argument;

namespace {

void label(array::BufferOp buffer, mlir::Value value) {
  buffer->setLoc(value.getLoc());
  if (auto grid = llvm::dyn_cast<tile::GridType>(value.getType())) {
    buffer.setShape({{grid.extent().rows(), grid.getWidth(), grid.getChannels()}});
    buffer.setFormat(stringifyFormat(grid.getFormat()).str() + (grid.isSplit() ? "x2" : ""));
  } else {
    buffer.setFormat(llvm::isa<tile::MomentsType>(value.getType()) ? "moments" : "table");
  }
}

device::Placement placementOf(tile::GridType grid, const schedule::GridLayout &layout) {
  return {.firstByte = layout.originOffset(grid.getBorder()),
          .rowBytes = layout.rowBytes(),
          .planeBytes = layout.planeBytes(),
          .parts = countOf(grid.parts()),
          .border = grid.getBorder(),
          .pixels = grid.getPixels(),
          .panelColumns = layout.panelColumns(),
          .columnsBefore = layout.margin() - grid.getBorder(),
          .panelShift = layout.originOffset(0, 1) - layout.originOffset(0)};
}

} // namespace

schedule::GridLayout &Storage::layoutOf(mlir::Value grid) {
  const tile::GridType type = tile::gridTypeOf(grid);
  return layouts_
      .try_emplace(laidOutLike_.lookup_or(grid, grid).getAsOpaquePointer(), type.extent(),
                   schedule::Format(type.getFormat()), type.parts())
      .first->second;
}

void Storage::layOutAlike(llvm::ArrayRef<mlir::Value> grids) {
  llvm::DenseMap<mlir::Type, mlir::Value> firstOfType;
  for (const mlir::Value grid : grids)
    laidOutLike_[grid] = firstOfType.try_emplace(grid.getType(), grid).first->second;
}

void Storage::fitSteps(int64_t stepBytes) {
  for (schedule::GridLayout &layout : llvm::make_second_range(layouts_))
    layout.fitSteps(stepBytes);
}

device::HostLayout Storage::hostLayoutOf(mlir::Value grid, int64_t offset) {
  const schedule::GridLayout &layout = layoutOf(grid);
  const int64_t parts = countOf(tile::gridTypeOf(grid).parts());
  return {.bufferBytes = offset + layout.bytes(),
          .firstByte = offset + layout.originOffset(0),
          .pixelsPerRow = tile::gridTypeOf(grid).getWidth(),
          .rowBytes = layout.rowBytes(),
          .channelsPerPlane = core::kPlaneChannels,
          .planeBytes = parts * layout.planeBytes(),
          .lowPartBytes = (parts - 1) * layout.planeBytes()};
}

std::vector<device::HostLayout> Storage::placeSideBySide(Argument argument,
                                                         mlir::ValueRange grids) {
  std::vector<device::HostLayout> layouts;
  for (const mlir::Value grid : grids) {
    const int64_t offset = roundUp(device::bufferBytesOf(layouts), array::kBufferAlignment);
    places_[grid] = {argument, offset};
    layouts.push_back(hostLayoutOf(grid, offset));
  }
  return layouts;
}

array::BufferOp Storage::declare(Argument argument, int64_t bytes) {
  auto builder = mlir::OpBuilder::atBlockBegin(program_.getBody());
  if (lastDeclared_)
    builder.setInsertionPointAfter(lastDeclared_);
  lastDeclared_ =
      array::BufferOp::create(builder, program_.getLoc(), builder.getType<array::BufferType>(),
                              argument, bytes, nullptr, nullptr, nullptr, nullptr, nullptr);
  return lastDeclared_;
}

mlir::Value Storage::bufferOf(mlir::Value grid) {
  return bufferOf(grid, layoutOf(grid).bytes());
}

mlir::Value Storage::bufferOf(mlir::Value value, int64_t bytes) {
  array::BufferOp &buffer = buffers_[value];
  if (!buffer) {
    if (auto table = value.getDefiningOp<tile::TableOp>()) {
      buffer = constant(packTable(table)).getDefiningOp<array::BufferOp>();
    } else if (auto grid = value.getDefiningOp<tile::ConstantGridOp>()) {
      buffer = constant(packGrid(grid, layoutOf(value))).getDefiningOp<array::BufferOp>();
    } else if (const auto place = places_.find(value); place != places_.end()) {
      buffer = declare(place->second.argument, bytes);
      buffer.setOffset(place->second.offset);
    } else {
      buffer = declare(Argument::Scratch, bytes);
    }
    label(buffer, value);
    if (auto grid = llvm::dyn_cast<tile::GridType>(value.getType()))
      buffer.setPlacement(placementOf(grid, layoutOf(value)).fields());
  }
  buffer.setBytes(std::max<int64_t>(buffer.getBytes(), bytes));
  return buffer;
}

mlir::Value Storage::findBuffer(mlir::Value value) const {
  array::BufferOp buffer = buffers_.lookup(value);
  return buffer ? buffer.getResult() : nullptr;
}

int64_t Storage::bytesOf(mlir::Value value) const {
  array::BufferOp buffer = buffers_.lookup(value);
  return buffer ? static_cast<int64_t>(buffer.getBytes()) : 0;
}

mlir::Value Storage::constant(const Bytes &data, int64_t bytes) {
  array::BufferOp buffer = declare(Argument::Weights, std::max(std::ssize(data), bytes));
  const llvm::ArrayRef chars(reinterpret_cast<const char *>(data.data()), data.size());
  buffer.setDataAttr(mlir::DenseResourceElementsAttr::get(
      mlir::RankedTensorType::get({std::ssize(data)},
                                  mlir::IntegerType::get(buffer.getContext(), 8)),
      compiler::newBlobName("packed"),
      mlir::HeapAsmResourceBlob::allocateAndCopyWithAlign(chars, 1)));
  return buffer;
}

array::BufferOp Storage::weightsOf(tile::ConvolveOp convolve, const schedule::SweepPlan &plan) {
  array::BufferOp &buffer = packedWeights_[packingKeyOf(convolve, plan)];
  if (!buffer)
    buffer = constant(packWeights(convolve, plan)).getDefiningOp<array::BufferOp>();
  return buffer;
}

} // namespace npuvae::lowering
