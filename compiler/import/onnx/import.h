#pragma once

#include "compiler/import/onnx/onnx_model.h"

#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/OwningOpRef.h>

namespace npuvae::importer {

/// Builds `func.func @decoder` of primitive nn ops, with all that does not depend on the input's
/// values folded away. A node that is refused becomes an nn.unsupported; if that leaves the output
/// unknown, the function returns nothing. Throws if the model does not take this shape.
mlir::OwningOpRef<mlir::ModuleOp> importModel(const OnnxModel &model, const Shape &inputShape,
                                              mlir::MLIRContext &context);

/// A shape as users write it, such as "?x4x64x64".
std::string describeShape(const Shape &shape);

} // namespace npuvae::importer
