#include "compiler/dialect/array/array.h"

#include <llvm/ADT/TypeSwitch.h>
#include <mlir/IR/DialectImplementation.h>

namespace npuvae::array {
namespace {

constexpr KernelInfo kKernels[] = {
#define NPUVAE_KERNEL_INFO(Name, function, operands) {core::Opcode::Name, #function, operands},
    NPUVAE_CORE_KERNELS(NPUVAE_KERNEL_INFO)
#undef NPUVAE_KERNEL_INFO
};

template <typename Key>
const KernelInfo *findKernelBy(Key KernelInfo::*field, Key key) {
  const auto *found = std::ranges::find(kKernels, key, field);
  return found == std::end(kKernels) ? nullptr : found;
}

llvm::ArrayRef<int64_t> valuesOf(mlir::DenseI64ArrayAttr optional) {
  return optional ? optional.asArrayRef() : llvm::ArrayRef<int64_t>();
}

} // namespace

const KernelInfo *findKernel(llvm::StringRef name) {
  return findKernelBy(&KernelInfo::name, name);
}

const KernelInfo *findKernel(core::Opcode opcode) {
  return findKernelBy(&KernelInfo::opcode, opcode);
}

void ArrayDialect::initialize() {
  addTypes<BufferType>();
  addOperations<
#define GET_OP_LIST
#include "compiler/dialect/array/array.op-defs.inc"
      >();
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
  llvm::SmallVector<int64_t> wraps;
  llvm::SmallVector<int64_t> steps;
  for (const auto &dimension : fields.dimensions) {
    steps.push_back(dimension.step);
    if (dimension.wrap == 0)
      break;
    wraps.push_back(dimension.wrap);
  }
  const auto listIf = [&](bool present, llvm::ArrayRef<int64_t> values) {
    return present ? builder.getDenseI64ArrayAttr(values) : nullptr;
  };
  const auto &[count, step, current] = fields.iteration;
  build(builder, state, column, row, id, next, buffer, byteOffset, fields.address, fields.length,
        listIf(!wraps.empty(), wraps), listIf(!wraps.empty() || steps[0] != 1, steps),
        listIf(count > 1, {count, step, current}),
        listIf(fields.acquires, {fields.acquireLock, fields.acquireValue}),
        listIf(fields.releaseValue != 0, {fields.releaseLock, fields.releaseValue}));
}

device::Descriptor DescriptorOp::fields() {
  device::Descriptor fields{.address = static_cast<int64_t>(getAddress()),
                            .length = static_cast<int64_t>(getLength())};
  for (const auto [dimension, wrap] : llvm::zip(fields.dimensions, valuesOf(getWrapsAttr())))
    dimension.wrap = wrap;
  for (const auto [dimension, step] : llvm::zip(fields.dimensions, valuesOf(getStepsAttr())))
    dimension.step = step;
  if (const auto iteration = getIterationAttr())
    fields.iteration = {iteration[0], iteration[1], iteration[2]};
  if (const auto acquire = getAcquireAttr()) {
    fields.acquires = true;
    fields.acquireLock = acquire[0];
    fields.acquireValue = acquire[1];
  }
  if (const auto release = getReleaseAttr()) {
    fields.releaseLock = release[0];
    fields.releaseValue = release[1];
  }
  return fields;
}

llvm::LogicalResult DescriptorOp::verify() {
  const size_t wraps = valuesOf(getWrapsAttr()).size();
  const size_t steps = std::max<size_t>(valuesOf(getStepsAttr()).size(), 1);
  if (steps != wraps + 1 || steps > device::Descriptor().dimensions.size())
    return emitOpError("needs up to 4 steps and one wrap fewer, but has ")
           << steps << " and " << wraps;
  if (static_cast<bool>(getBuffer()) != static_cast<bool>(getByteOffset()))
    return emitOpError("needs a buffer and an offset together");
  if (getBuffer() && !getBuffer().getDefiningOp<BufferOp>())
    return emitOpError("must lie on an array.buffer");
  return llvm::success();
}

core::ScriptHeader ScriptOp::header() {
  core::ScriptHeader header{};
  const int64_t *field = getRings().data();
  for (core::Ring &ring : header.rings)
    for (int32_t *member : {&ring.address, &ring.slotBytes, &ring.slots})
      *member = static_cast<int32_t>(*field++);
  return header;
}

llvm::LogicalResult KernelOp::verify() {
  const KernelInfo *kernel = findKernel(getKernel());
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

#define GET_TYPEDEF_CLASSES
#include "compiler/dialect/array/array.typedef-defs.inc"

#define GET_OP_CLASSES
#include "compiler/dialect/array/array.op-defs.inc"
