#pragma once

#include "compiler/support/refusal.h"

#include <mlir/IR/Diagnostics.h>
#include <mlir/IR/Location.h>

#include <string>
#include <vector>

namespace npuvae::compiler {

/// The ONNX nodes behind a location: its NameLocs, in order and without repeats.
std::vector<std::string> nodeNames(mlir::Location location);

/// Emits an error that an ErrorCollector turns into a refusal that blames the op.
void emitRefusalOfOp(mlir::Location location, mlir::StringAttr op, llvm::StringRef reason);

/// While it lives, keeps the context's errors instead of printing them.
class ErrorCollector {
public:
  explicit ErrorCollector(mlir::MLIRContext *context);

  /// The errors so far, each with the first node of its location.
  const std::vector<Refusal> &refusals() const { return refusals_; }

  const std::string &firstMessage() const { return refusals_.front().reason; }

private:
  std::vector<Refusal> refusals_;
  mlir::ScopedDiagnosticHandler handler_;
};

} // namespace npuvae::compiler
