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

} // namespace npuvae::compiler
