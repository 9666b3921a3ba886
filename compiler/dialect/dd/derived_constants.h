#pragma once

#include "compiler/dialect/dd/dd.h"

namespace npuvae::dd {

/// Makes constants out of others. Ops that share a constant then share the result's bytes too,
/// which are computed once.
class DerivedConstants {
public:
  /// Builds a dd.constant before `source`. `make` gives its blocks, which may depend on nothing but
  /// the source, the type and `how`.
  mlir::Value derive(mlir::OpBuilder &builder, ConstantOp source, mlir::Type type,
                     mlir::Attribute how,
                     llvm::function_ref<std::vector<Bfp16Block>(const ops::Tensor &source)> make) {
    const mlir::OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPoint(source);
    mlir::ElementsAttr &data = derived_[{source.getData(), source.getType(), type, how}];
    if (data)
      return ConstantOp::create(builder, source.getLoc(), type, source.getName(), data);
    const std::vector<Bfp16Block> blocks =
        make({"", toTensorType(source.getType()), source.bytes()});
    ConstantOp constant = createConstant(builder, source.getLoc(), source.getName(), type,
                                         std::as_bytes(std::span(blocks)));
    data = constant.getData();
    return constant;
  }

private:
  /// Attributes and types outlast any op that a rewrite erases.
  llvm::DenseMap<std::tuple<mlir::Attribute, mlir::Type, mlir::Type, mlir::Attribute>,
                 mlir::ElementsAttr>
      derived_;
};

} // namespace npuvae::dd
