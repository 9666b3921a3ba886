// Between the ops of ops/pointwise.h and the attributes of pointwise.td.
#pragma once

#include "ops/pointwise.h"

#include <mlir/IR/Builders.h>

namespace npuvae::compiler {

/// Null for a kind with no parameters.
mlir::DictionaryAttr parametersOf(const ops::Pointwise &function, mlir::Builder &builder);

llvm::LogicalResult verifyPointwise(mlir::Operation *op, llvm::StringRef kind,
                                    mlir::DictionaryAttr parameters);

/// For attributes that have been verified.
ops::Pointwise pointwiseOf(llvm::StringRef kind, mlir::DictionaryAttr parameters);

/// What reports call an op: its `kind` if it has one, or else its name without the dialect.
inline llvm::StringRef kindOf(mlir::Operation *op) {
  const auto kind = op->getAttrOfType<mlir::StringAttr>("kind");
  return kind ? kind.getValue() : op->getName().stripDialect();
}

inline const ops::BinaryRow *findBinary(llvm::StringRef kind) {
  return findRow(ops::kBinaryTable, &ops::BinaryRow::name, kind);
}

} // namespace npuvae::compiler
