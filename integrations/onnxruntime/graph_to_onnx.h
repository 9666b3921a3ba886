#pragma once

#include "integrations/onnxruntime/ort_calls.h"

namespace npuvae::ort {

/// The graph's inputs that a caller may pass, which are those that are not constant.
std::vector<Ort::ConstValueInfo> variableInputs(const Ort::ConstGraph &graph);

/// The bytes of an ONNX file that holds the graph and its weights. Its inputs and outputs must be
/// tensors. Throws Declined for a node that holds a graph of its own.
std::string toOnnx(const Ort::ConstGraph &graph);

} // namespace npuvae::ort
