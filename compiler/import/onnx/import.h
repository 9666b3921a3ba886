#pragma once

#include "compiler/import/onnx/onnx_model.h"

#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/OwningOpRef.h>

namespace npuvae::importer {

/// Builds `func.func @decoder` of primitive nn ops, with all that does not depend on the inputs'
/// values folded away, as ImportedModel describes it. Throws if the model does not take these
/// shapes, of which there is one for each input.
mlir::OwningOpRef<mlir::ModuleOp> importModel(const OnnxModel &model,
                                              const std::vector<Shape> &inputShapes,
                                              mlir::MLIRContext &context);

/// A shape as users write it, such as "?x4x64x64".
std::string describeShape(const Shape &shape);

} // namespace npuvae::importer
