#pragma once

#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Pass/Pass.h>
#include <mlir/Pass/PassManager.h>

namespace npuvae::nn {

#define GEN_PASS_DECL
#include "compiler/transforms/passes.pass-decls.inc"

constexpr llvm::StringLiteral kChannelsFirstInput = "nn.channels_first_input";
constexpr llvm::StringLiteral kChannelsFirstOutput = "nn.channels_first_output";

/// From the importer's primitive ops to layers that can all be lowered, on a module.
void buildLayerPipeline(mlir::OpPassManager &passes);

/// From the importer's primitive ops to the dd dialect, on a module.
void buildFrontEndPipeline(mlir::OpPassManager &passes);

/// Makes these passes, and `--nn-to-dd` for all of them, known to npuvae-opt.
void registerFrontEndPasses();

} // namespace npuvae::nn
