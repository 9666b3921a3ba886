#include "compiler/support/diagnostics.h"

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

void emitRefusalOfOp(mlir::Location location, mlir::StringAttr op, llvm::StringRef reason) {
  mlir::InFlightDiagnostic error = mlir::emitError(location, reason);
  error.getUnderlyingDiagnostic()->getMetadata().emplace_back(mlir::Attribute(op));
}

ErrorCollector::ErrorCollector(mlir::MLIRContext *context)
    : handler_(context, [this](mlir::Diagnostic &diagnostic) {
        if (diagnostic.getSeverity() != mlir::DiagnosticSeverity::Error)
          return llvm::failure();
        const std::vector<std::string> nodes = nodeNames(diagnostic.getLocation());
        Refusal refusal{.node = nodes.empty() ? "" : nodes.front(),
                        .reason = diagnostic.str(),
                        .blamesOp = !diagnostic.getMetadata().empty()};
        if (refusal.blamesOp)
          refusal.op =
              llvm::cast<mlir::StringAttr>(diagnostic.getMetadata().front().getAsAttribute()).str();
        refusals_.push_back(std::move(refusal));
        return llvm::success();
      }) {}

} // namespace npuvae::compiler
