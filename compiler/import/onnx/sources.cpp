#include "compiler/import/onnx/sources.h"

#include "compiler/import/imported_model.h"
#include "compiler/import/onnx/conv_case_model.h"
#include "compiler/import/onnx/input_shapes.h"

namespace npuvae::importer {
namespace {

ImportedModel importOnnx(const OnnxModel &model, const ShapeRequest &shapes,
                         mlir::MLIRContext &context) {
  ImportedModel imported{importWithShapes(model, shapes, context)};
  for (const OnnxNode &node : model.nodes)
    imported.opOfNode.emplace(node.name, node.type);
  if (llvm::any_of(model.nodes,
                   [](const OnnxNode &node) { return node.type.ends_with("DequantizeLinear"); }))
    imported.notes.emplace_back(
        "the model is quantised, and npuvae computes in its own formats: weights are dequantised, "
        "and activations are clipped to their range but not rounded to its steps");
  return imported;
}

} // namespace

ImportedModel OnnxFile::build(const ShapeRequest &shapes, mlir::MLIRContext &context) const {
  return importOnnx(readOnnxModel(path_), shapes, context);
}

ImportedModel OnnxBytes::build(const ShapeRequest &shapes, mlir::MLIRContext &context) const {
  return importOnnx(parseOnnxModel(name_, bytes_), shapes, context);
}

ImportedModel ConvCaseSource::build(const ShapeRequest &shapes, mlir::MLIRContext &context) const {
  return importOnnx(modelOf(conv_), shapes, context);
}

} // namespace npuvae::importer
