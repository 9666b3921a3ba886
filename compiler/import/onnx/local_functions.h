#pragma once

namespace onnx {
class ModelProto;
} // namespace onnx

namespace npuvae::importer {

/// Replaces each call of one of the model's own functions by its body. A node there is named after
/// the calls that lead to it, as in "block/conv". Throws if the graph would grow past the limits.
void inlineLocalFunctions(onnx::ModelProto &model);

} // namespace npuvae::importer
