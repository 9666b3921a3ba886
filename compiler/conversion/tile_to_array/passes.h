#pragma once

#include "compiler/support/array_limits.h"

#include <mlir/IR/BuiltinOps.h>
#include <mlir/Pass/Pass.h>

namespace npuvae::lowering {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/conversion/tile_to_array/passes.pass-decls.inc"

std::unique_ptr<mlir::Pass> createConvertTileToArray(const compiler::ArrayLimits &limits);

} // namespace npuvae::lowering
