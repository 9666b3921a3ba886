#pragma once

#include "compiler/support/op_traits.h"
#include "compiler/support/pointwise.h"
#include "ops/conv_geometry.h"

#include <mlir/Bytecode/BytecodeOpInterface.h>
#include <mlir/IR/Builders.h>
#include <mlir/IR/BuiltinTypes.h>
#include <mlir/IR/OpDefinition.h>
#include <mlir/IR/OpImplementation.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>

#include "compiler/dialect/dd/dd.dialect-decls.inc"

#define GET_TYPEDEF_CLASSES
#include "compiler/dialect/dd/dd.typedef-decls.inc"

#define GET_OP_CLASSES
#include "compiler/dialect/dd/dd.op-decls.inc"

namespace npuvae::dd {

/// The op list's spelling of a tensor type of this dialect, and the reverse.
ops::TensorType toTensorType(mlir::Type type);
mlir::RankedTensorType fromTensorType(const ops::TensorType &type, mlir::MLIRContext *context);

/// The parameters of any op of this dialect but dd.constant.
ops::OpParams paramsOf(mlir::Operation *op);

ops::ConvGeometry geometryOf(ConvOp conv);

/// The two parts of such an op's operands.
mlir::OperandRange activationsOf(mlir::Operation *op);
mlir::OperandRange constantsOf(mlir::Operation *op);

/// Builds a dd.constant that owns a copy of `bytes`.
ConstantOp createConstant(mlir::OpBuilder &builder, mlir::Location location, llvm::StringRef name,
                          mlir::Type type, std::span<const std::byte> bytes);

template <typename Element>
ConstantOp createConstant(mlir::OpBuilder &builder, mlir::Location location, llvm::StringRef name,
                          const ops::TensorType &type, const std::vector<Element> &elements) {
  return createConstant(builder, location, name, fromTensorType(type, builder.getContext()),
                        std::as_bytes(std::span(elements)));
}

} // namespace npuvae::dd
