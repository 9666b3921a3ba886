#pragma once

#include "compiler/import/onnx/import.h"
#include "compiler/support/picture_size.h"

namespace npuvae::importer {

/// Imports the model with its dynamic axes fixed so that it decodes to a picture of this size,
/// where they allow that. A dynamic batch is 1. With no size, height and width must be static.
mlir::OwningOpRef<mlir::ModuleOp> importForPicture(const OnnxModel &model,
                                                   std::optional<compiler::PictureSize> size,
                                                   mlir::MLIRContext &context);

} // namespace npuvae::importer
