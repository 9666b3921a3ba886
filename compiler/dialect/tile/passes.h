#pragma once

#include "compiler/dialect/tile/tile.h"

#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Pass/Pass.h>

namespace npuvae::tile {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/dialect/tile/passes.pass-decls.inc"

} // namespace npuvae::tile
