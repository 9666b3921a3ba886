#pragma once

#include <mlir/IR/Diagnostics.h>
#include <mlir/IR/Location.h>

#include <string>
#include <vector>

namespace npuvae::compiler {

/// The ONNX nodes behind a location: its NameLocs, in order and without repeats.
std::vector<std::string> nodeNames(mlir::Location location);

/// While it lives, keeps the context's errors instead of printing them.
class ErrorCollector {
public:
  explicit ErrorCollector(mlir::MLIRContext *context);

  /// The errors so far, each after the name of its ONNX node if it has one.
  std::vector<std::string> withNodeNames() const;

  const std::string &firstMessage() const { return errors_.front().second; }

private:
  std::vector<std::pair<mlir::Location, std::string>> errors_;
  mlir::ScopedDiagnosticHandler handler_;
};

} // namespace npuvae::compiler
