#pragma once

#include <mlir/IR/BuiltinAttributes.h>

namespace npuvae::compiler {

/// The bytes of a dense attribute or resource, which live as long as the context. A splat has one
/// element's. Empty for any other attribute.
inline llvm::ArrayRef<char> storedBytes(mlir::ElementsAttr elements) {
  if (auto resource = llvm::dyn_cast<mlir::DenseResourceElementsAttr>(elements))
    return resource.getData();
  if (auto dense = llvm::dyn_cast<mlir::DenseElementsAttr>(elements))
    return dense.getRawData();
  return {};
}

} // namespace npuvae::compiler
