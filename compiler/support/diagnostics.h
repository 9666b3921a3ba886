#pragma once

#include <mlir/IR/Location.h>

#include <string>
#include <vector>

namespace npuvae::compiler {

/// The ONNX nodes behind a location: its NameLocs, in order and without repeats.
std::vector<std::string> nodeNames(mlir::Location location);

} // namespace npuvae::compiler
