#pragma once

#include <mlir/IR/BuiltinOps.h>
#include <mlir/Pass/Pass.h>

namespace npuvae::lowering {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/conversion/tile_to_array/passes.pass-decls.inc"

} // namespace npuvae::lowering
