// The dd dialect and ops::OpList say the same thing; these go from one to the other.
#pragma once

#include "ops/op_list.h"

#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/OwningOpRef.h>

namespace npuvae::dd {

/// Builds `func.func @decoder` from a valid list, and loads the dialects that it needs.
mlir::OwningOpRef<mlir::ModuleOp> importOpList(const ops::OpList &list, mlir::MLIRContext &context);

/// Reads the one function of a verified module that holds only dd ops.
ops::OpList exportOpList(mlir::ModuleOp module);

} // namespace npuvae::dd
