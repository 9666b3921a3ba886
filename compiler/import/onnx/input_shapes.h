#pragma once

#include "compiler/import/model_source.h"
#include "compiler/import/onnx/import.h"

namespace npuvae::importer {

/// Imports the model with its dynamic axes fixed as asked. A picture's size fixes the first input,
/// so that the model decodes to it where it can. Axes of one name are equal in all inputs.
mlir::OwningOpRef<mlir::ModuleOp>
importWithShapes(const OnnxModel &model, const ShapeRequest &request, mlir::MLIRContext &context);

} // namespace npuvae::importer
