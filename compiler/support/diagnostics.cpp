#include "compiler/support/diagnostics.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <mlir/IR/BuiltinAttributes.h>

namespace npuvae::compiler {

std::vector<std::string> nodeNames(mlir::Location location) {
  std::vector<std::string> names;
  location->walk([&](mlir::Location part) {
    const auto named = llvm::dyn_cast<mlir::NameLoc>(part);
    if (named && !llvm::is_contained(names, named.getName().getValue()))
      names.push_back(named.getName().str());
    return mlir::WalkResult::advance();
  });
  return names;
}

ErrorCollector::ErrorCollector(mlir::MLIRContext *context)
    : handler_(context, [this](mlir::Diagnostic &diagnostic) {
        const bool isError = diagnostic.getSeverity() == mlir::DiagnosticSeverity::Error;
        if (isError)
          errors_.emplace_back(diagnostic.getLocation(), diagnostic.str());
        return llvm::success(isError);
      }) {}

std::vector<std::string> ErrorCollector::withNodeNames() const {
  std::vector<std::string> lines;
  for (const auto &[location, message] : errors_) {
    const std::vector<std::string> names = nodeNames(location);
    lines.push_back(names.empty() ? message : fmt::format("'{}': {}", names.front(), message));
  }
  return lines;
}

} // namespace npuvae::compiler
