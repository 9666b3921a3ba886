#include "compiler/dialect/array/array.h"

#include "compiler/support/mirrored_enum.h"
#include "device/overlay.h"

#include <llvm/ADT/TypeSwitch.h>
#include <mlir/IR/DialectImplementation.h>

#define GET_ATTRDEF_CLASSES
#include "compiler/dialect/array/array.attrdef-defs.inc"

namespace npuvae::array {
namespace {

llvm::ArrayRef<DimensionAttr> dimensionsOf(DescriptorOp op) {
  return op.getDimensionsAttr() ? op.getDimensionsAttr().getValue()
                                : llvm::ArrayRef<DimensionAttr>();
}

NPUVAE_ASSERT_MIRRORED(Direction, device::Direction, S2MM);
NPUVAE_ASSERT_MIRRORED(Direction, device::Direction, MM2S);
NPUVAE_ASSERT_MIRRORED(Argument, overlay::Argument, Input);
NPUVAE_ASSERT_MIRRORED(Argument, overlay::Argument, Output);
NPUVAE_ASSERT_MIRRORED(Argument, overlay::Argument, Scratch);
NPUVAE_ASSERT_MIRRORED(Argument, overlay::Argument, Weights);
NPUVAE_ASSERT_MIRRORED(Fifo, core::Fifo, Activations);
NPUVAE_ASSERT_MIRRORED(Fifo, core::Fifo, Weights);
NPUVAE_ASSERT_MIRRORED(Fifo, core::Fifo, Results);
static_assert(getMaxEnumValForArgument() + 1 == overlay::kArguments);
static_assert(getMaxEnumValForFifo() + 1 == core::kFifos);

} // namespace

void ArrayDialect::initialize() {
  addTypes<BufferType>();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "compiler/dialect/array/array.attrdef-defs.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "compiler/dialect/array/array.op-defs.inc"
      >();
}

HostLayoutAttr HostLayoutAttr::get(mlir::MLIRContext *context, const device::HostLayout &layout) {
  // This stops compiling when the struct gains a field that the attribute lacks.
  const auto [bufferBytes, firstByte, pixelsPerRow, rowBytes, channelsPerPlane, planeBytes,
              lowPartBytes] = layout;
  return get(context, bufferBytes, firstByte, pixelsPerRow, rowBytes, channelsPerPlane, planeBytes,
             lowPartBytes);
}

device::HostLayout HostLayoutAttr::layout() const {
  return {.bufferBytes = getBufferBytes(),
          .firstByte = getFirstByte(),
          .pixelsPerRow = getPixelsPerRow(),
          .rowBytes = getRowBytes(),
          .channelsPerPlane = getChannelsPerPlane(),
          .planeBytes = getPlaneBytes(),
          .lowPartBytes = getLowPartBytes()};
}

llvm::LogicalResult BufferOp::verify() {
  auto data = llvm::dyn_cast_if_present<mlir::DenseResourceElementsAttr>(getDataAttr());
  if (getDataAttr() && (!data || getArgument() != Argument::Weights))
    return emitOpError("may hold data only in the weights, and as a dense_resource");
  if (data && data.getData().size() > getBytes())
    return emitOpError("holds ") << data.getData().size() << " bytes in " << getBytes();
  return llvm::success();
}

void DescriptorOp::build(mlir::OpBuilder &builder, mlir::OperationState &state, mlir::Value column,
                         mlir::Value row, mlir::Value id, mlir::Value next, mlir::Value buffer,
                         mlir::Value byteOffset, const device::Descriptor &fields) {
  llvm::SmallVector<DimensionAttr> dimensions;
  for (const auto &dimension : fields.dimensions) {
    dimensions.push_back(builder.getAttr<DimensionAttr>(dimension.wrap, dimension.step));
    if (dimension.wrap == 0)
      break;
  }
  const bool isContiguous = fields.dimensions[0] == device::Descriptor::Dimension();
  const auto &[wrap, step, current] = fields.iteration;
  const auto lockUseIf = [&](bool isUsed, int64_t lock, int64_t value) {
    return isUsed ? builder.getAttr<LockUseAttr>(lock, value) : nullptr;
  };
  build(builder, state, column, row, id, next, buffer, byteOffset, fields.address, fields.length,
        isContiguous ? nullptr : builder.getAttr<DimensionsAttr>(dimensions),
        wrap > 1 ? builder.getAttr<IterationAttr>(wrap, step, current) : nullptr,
        lockUseIf(fields.acquires, fields.acquireLock, fields.acquireValue),
        lockUseIf(fields.releaseValue != 0, fields.releaseLock, fields.releaseValue));
}

device::Descriptor DescriptorOp::fields() {
  device::Descriptor fields{.address = static_cast<int64_t>(getAddress()),
                            .length = static_cast<int64_t>(getLength())};
  for (const auto [dimension, attribute] : llvm::zip(fields.dimensions, dimensionsOf(*this)))
    dimension = {.wrap = attribute.getWrap(), .step = attribute.getStep()};
  if (const IterationAttr iteration = getIterationAttr())
    fields.iteration = {.wrap = iteration.getWrap(),
                        .step = iteration.getStep(),
                        .current = iteration.getCurrent()};
  if (const LockUseAttr acquire = getAcquireAttr()) {
    fields.acquires = true;
    fields.acquireLock = acquire.getLock();
    fields.acquireValue = acquire.getValue();
  }
  if (const LockUseAttr release = getReleaseAttr()) {
    fields.releaseLock = release.getLock();
    fields.releaseValue = release.getValue();
  }
  return fields;
}

llvm::LogicalResult DescriptorOp::verify() {
  const llvm::ArrayRef<DimensionAttr> dimensions = dimensionsOf(*this);
  if (const size_t most = device::Descriptor().dimensions.size(); dimensions.size() > most)
    return emitOpError("has ") << dimensions.size() << " dimensions, but may have " << most;
  for (const auto [index, dimension] : llvm::enumerate(dimensions))
    if ((dimension.getWrap() == 0) != (index + 1 == dimensions.size()))
      return emitOpError("needs a wrap in every dimension but the outermost");
  if (static_cast<bool>(getBuffer()) != static_cast<bool>(getByteOffset()))
    return emitOpError("needs a buffer and an offset together");
  if (getBuffer() && !getBuffer().getDefiningOp<BufferOp>())
    return emitOpError("must lie on an array.buffer");
  return llvm::success();
}

void ScriptOp::build(mlir::OpBuilder &builder, mlir::OperationState &state, mlir::Value column,
                     mlir::Value row, const core::ScriptHeader &header) {
  const auto ringOf = [&](Fifo fifo) {
    const auto [address, slotBytes, slots] = header.rings[static_cast<int>(fifo)];
    return slots > 0 ? builder.getAttr<RingAttr>(address, slotBytes, slots) : nullptr;
  };
  build(builder, state, column, row, ringOf(Fifo::Activations), ringOf(Fifo::Weights),
        ringOf(Fifo::Results));
}

core::ScriptHeader ScriptOp::header() {
  core::ScriptHeader header{};
  const auto set = [&](Fifo fifo, RingAttr ring) {
    if (ring)
      header.rings[static_cast<int>(fifo)] = {
          .address = ring.getAddress(), .slotBytes = ring.getSlotBytes(), .slots = ring.getSlots()};
  };
  set(Fifo::Activations, getActivationRingAttr());
  set(Fifo::Weights, getWeightRingAttr());
  set(Fifo::Results, getResultRingAttr());
  return header;
}

llvm::LogicalResult KernelOp::verify() {
  const core::KernelInfo *kernel = core::findKernel(getKernel());
  if (!kernel)
    return emitOpError("the core program has no kernel '") << getKernel() << "'";
  if (getArguments().size() != kernel->operands)
    return emitOpError() << getKernel() << " takes " << kernel->operands << " operands, not "
                         << getArguments().size();
  return llvm::success();
}

} // namespace npuvae::array

#include "compiler/dialect/array/array.dialect-defs.inc"
#include "compiler/dialect/array/array.enum-defs.inc"
#include "compiler/dialect/array/array.op-interface-defs.inc"

#define GET_TYPEDEF_CLASSES
#include "compiler/dialect/array/array.typedef-defs.inc"

#define GET_OP_CLASSES
#include "compiler/dialect/array/array.op-defs.inc"
