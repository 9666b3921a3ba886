#pragma once

#include "compiler/import/onnx/onnx_model.h"

namespace npuvae::importer {

/// Puts each node after those whose outputs it reads, and otherwise keeps the order. The nodes of a
/// cycle, and those that depend on it, come last.
std::vector<OnnxNode> inRunOrder(std::vector<OnnxNode> nodes);

} // namespace npuvae::importer
