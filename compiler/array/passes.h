#pragma once

#include <mlir/IR/BuiltinOps.h>
#include <mlir/Pass/Pass.h>

namespace npuvae::array {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/array/passes.pass-decls.inc"

} // namespace npuvae::array
