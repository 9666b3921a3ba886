#pragma once

#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Pass/Pass.h>
#include <mlir/Pass/PassManager.h>

namespace npuvae::nn {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/dialect/nn/transforms/passes.pass-decls.inc"

constexpr llvm::StringLiteral kChannelsFirstInput = "nn.channels_first_input";
constexpr llvm::StringLiteral kChannelsFirstOutput = "nn.channels_first_output";

/// From the importer's primitive ops to layers that can all be lowered, on a module.
void buildLayerPipeline(mlir::OpPassManager &passes);

} // namespace npuvae::nn
