#include "compiler/dialect/dd/dd.h"

#include "compiler/support/blob_name.h"
#include "compiler/support/conv_attributes.h"
#include "compiler/support/stored_bytes.h"
#include "ops/op_rules.h"

#include <llvm/ADT/TypeSwitch.h>
#include <mlir/IR/AsmState.h>
#include <mlir/IR/DialectImplementation.h>
#include <mlir/IR/DialectResourceBlobManager.h>

namespace npuvae::dd {
namespace {

size_t constantCount(mlir::Operation *op) {
  return op->hasTrait<compiler::HasParameters>() ? 2 : 0;
}

llvm::SmallVector<ops::TensorType> tensorTypes(mlir::OperandRange values) {
  return llvm::map_to_vector(values.getTypes(), toTensorType);
}

llvm::LogicalResult verifyAgainstOpRules(mlir::Operation *op) {
  if (auto each = llvm::dyn_cast<PointwiseOp>(op);
      each && failed(compiler::verifyPointwise(op, each.getKind(), each.getParametersAttr())))
    return llvm::failure();
  if (auto gather = llvm::dyn_cast<GatherPixelsOp>(op);
      gather && (gather.getRows().size() % 4 != 0 || gather.getColumns().size() % 4 != 0))
    return op->emitOpError("needs four numbers for each run");
  const auto violation =
      ops::findViolation(paramsOf(op), tensorTypes(activationsOf(op)), tensorTypes(constantsOf(op)),
                         toTensorType(op->getResult(0).getType()));
  return violation ? op->emitOpError(*violation) : llvm::success();
}

bool isSplat(mlir::ElementsAttr data) {
  return llvm::isa<mlir::SplatElementsAttr>(data);
}

} // namespace

void DdDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "compiler/dialect/dd/dd.typedef-defs.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "compiler/dialect/dd/dd.op-defs.inc"
      >();
}

ops::TensorType toTensorType(mlir::Type type) {
  const auto tensor = llvm::cast<mlir::RankedTensorType>(type);
  const ops::DType dtype =
      llvm::TypeSwitch<mlir::Type, ops::DType>(tensor.getElementType())
          .Case([](mlir::Float32Type) { return ops::DType::F32; })
          .Case([](mlir::BFloat16Type) { return ops::DType::Bf16; })
          .Case([](Bfp16Type) { return ops::DType::Bfp16; })
          .Case([](Bfp16TransposedType) { return ops::DType::Bfp16Transposed; });
  return {dtype, tensor.getShape().vec(), tensor.getEncoding() != nullptr};
}

mlir::RankedTensorType fromTensorType(const ops::TensorType &type, mlir::MLIRContext *context) {
  const auto of = [&](mlir::Type element) {
    return mlir::RankedTensorType::get(
        type.shape, element, type.isSplit ? mlir::StringAttr::get(context, "split") : nullptr);
  };
  switch (type.dtype) {
  case ops::DType::F32:
    return of(mlir::Float32Type::get(context));
  case ops::DType::Bf16:
    return of(mlir::BFloat16Type::get(context));
  case ops::DType::Bfp16:
    return of(Bfp16Type::get(context));
  case ops::DType::Bfp16Transposed:
    return of(Bfp16TransposedType::get(context));
  }
  llvm_unreachable("unknown dtype");
}

ops::OpParams paramsOf(mlir::Operation *op) {
  return llvm::TypeSwitch<mlir::Operation *, ops::OpParams>(op)
      .Case([](ConvertOp) { return ops::Convert{}; })
      .Case([](ConvOp conv) { return compiler::convParamsOf(conv); })
      .Case([](GroupNormOp norm) {
        return ops::GroupNorm{norm.getGroupsAttr().getInt(), norm.getEpsilon().convertToFloat(),
                              norm.getSilu()};
      })
      .Case([](PixelNormOp norm) {
        return ops::PixelNorm{norm.getEpsilon().convertToFloat(), norm.getCenters()};
      })
      .Case([](PointwiseOp each) { return each.function(); })
      .Case([](AffineOp) { return ops::Affine{}; })
      .Case([](MatMulOp) { return ops::MatMul{}; })
      .Case([](ActMatmulOp) { return ops::ActMatmul{}; })
      .Case([](LinearAttentionOp attention) {
        return ops::LinearAttention{attention.getHeadsAttr().getInt(),
                                    attention.getEpsilon().convertToFloat()};
      })
      .Case([](SoftmaxOp) { return ops::Softmax{}; })
      .Case([](UpsampleOp) { return ops::Upsample{}; })
      .Case([](DepthToSpaceOp block) {
        return ops::DepthToSpace{block.getBlockHeightAttr().getInt(),
                                 block.getBlockWidthAttr().getInt()};
      })
      .Case([](GatherPixelsOp gather) {
        return ops::GatherPixels{ops::IndexRuns::fromNumbers(gather.getRows()),
                                 ops::IndexRuns::fromNumbers(gather.getColumns())};
      })
      .Case([](ExpOp) { return ops::Exp{}; })
      .Case([](BinaryOp each) { return each.function(); })
      .DefaultUnreachable("a dd op has no parameters");
}

ops::ConvGeometry geometryOf(ConvOp conv) {
  return ops::ConvGeometry::of(compiler::convParamsOf(conv),
                               conv.getWeights().getType().getShape().vec());
}

mlir::OperandRange activationsOf(mlir::Operation *op) {
  return op->getOperands().drop_back(constantCount(op));
}

mlir::OperandRange constantsOf(mlir::Operation *op) {
  return op->getOperands().take_back(constantCount(op));
}

ConstantOp createConstant(mlir::OpBuilder &builder, mlir::Location location, llvm::StringRef name,
                          mlir::Type type, std::span<const std::byte> bytes) {
  const llvm::ArrayRef chars(reinterpret_cast<const char *>(bytes.data()), bytes.size());
  auto data = mlir::DenseResourceElementsAttr::get(
      mlir::RankedTensorType::get({std::ssize(bytes)}, builder.getI8Type()),
      compiler::newBlobName(name),
      mlir::HeapAsmResourceBlob::allocateAndCopyWithAlign(chars, alignof(float)));
  return ConstantOp::create(builder, location, type, name, data);
}

llvm::LogicalResult ConstantOp::verify() {
  const mlir::Type element = getType().getElementType();
  if (!llvm::isa<mlir::Float32Type, mlir::BFloat16Type, Bfp16Type, Bfp16TransposedType>(element))
    return emitOpError("cannot have elements of type ") << element;
  if (llvm::isa<Bfp16Type, Bfp16TransposedType>(element) && getType().getRank() < 2)
    return emitOpError("needs two axes or more to hold blocks");
  if (!getData().getElementType().isInteger(8))
    return emitOpError("must hold its bytes as i8, not ") << getData().getElementType();

  const int64_t needed = ops::sizeInBytes(toTensorType(getType()));
  const int64_t held = isSplat(getData()) ? getData().getNumElements()
                                          : std::ssize(compiler::storedBytes(getData()));
  if (held != needed)
    return emitOpError("holds ") << held << " bytes, but its type takes " << needed;
  return llvm::success();
}

std::vector<std::byte> ConstantOp::bytes() {
  const llvm::ArrayRef<char> chars = compiler::storedBytes(getData());
  const auto stored = std::as_bytes(std::span(chars.data(), chars.size()));
  if (isSplat(getData()))
    return std::vector<std::byte>(getData().getNumElements(), stored.front());
  return {stored.begin(), stored.end()};
}

} // namespace npuvae::dd

#include "compiler/dialect/dd/dd.dialect-defs.inc"

#define GET_TYPEDEF_CLASSES
#include "compiler/dialect/dd/dd.typedef-defs.inc"

#define GET_OP_CLASSES
#include "compiler/dialect/dd/dd.op-defs.inc"
