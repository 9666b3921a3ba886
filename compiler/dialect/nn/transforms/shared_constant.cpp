#include "compiler/dialect/nn/transforms/shared_constant.h"

#include <fmt/format.h>
#include <llvm/Support/xxhash.h>
#include <mlir/IR/AsmState.h>
#include <mlir/IR/BuiltinDialect.h>
#include <mlir/IR/DialectResourceBlobManager.h>

namespace npuvae::nn {

mlir::Value createSharedConstant(mlir::OpBuilder &builder, mlir::Location location,
                                 const Floats &values) {
  const Floats ordered = values.isFilled() ? values : values.rowMajor();
  // createConstant makes these inline attributes, which MLIR holds once by itself.
  if (ordered.size() <= kMaxInlineElements || isAll(ordered, ordered.front()))
    return createConstant(builder, location, ordered);
  const llvm::ArrayRef bytes(reinterpret_cast<const uint8_t *>(ordered.data()),
                             ordered.size() * sizeof(float));
  const std::string name = fmt::format("weights_{:016x}", llvm::xxh3_64bits(bytes));
  mlir::MLIRContext *context = builder.getContext();
  auto *known =
      mlir::DenseResourceElementsHandle::getManagerInterface(context).getBlobManager().lookup(name);
  const mlir::RankedTensorType type = tensorType(context, values.shape());
  const bool isKnown = known && known->getBlob() && known->getBlob()->getDataAs<uint8_t>() == bytes;
  const auto keepAlive = [ordered](void *, size_t, size_t) {};
  const auto elements = isKnown
                            ? mlir::DenseResourceElementsAttr::get(
                                  type, {known, context->getLoadedDialect<mlir::BuiltinDialect>()})
                            : mlir::DenseResourceElementsAttr::get(
                                  type, name,
                                  mlir::UnmanagedAsmResourceBlob::allocateInferAlign(
                                      llvm::ArrayRef(ordered.data(), ordered.size()), keepAlive));
  return ConstantOp::create(builder, location, type, elements);
}

} // namespace npuvae::nn
