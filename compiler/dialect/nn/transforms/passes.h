#pragma once

#include "compiler/support/precision.h"

#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Pass/Pass.h>
#include <mlir/Pass/PassManager.h>

namespace npuvae::nn {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/dialect/nn/transforms/passes.pass-decls.inc"

/// A unit attribute of a product that only moves values about, and so should not round them.
constexpr llvm::StringLiteral kOnlyMoves = "nn.only_moves";

// What nn-quantize decides for a layer, as unit attributes. Without them its formats are plain.

/// Both operands of a product are split BFP16.
constexpr llvm::StringLiteral kSplitOperands = "nn.split_operands";
/// A convolution's weights are split though its input is not, since they will be folded.
constexpr llvm::StringLiteral kSplitWeights = "nn.split_weights";
/// A product's result, or on an argument of the function that input, is split BF16.
constexpr llvm::StringLiteral kSplitResult = "nn.split_result";
/// A group norm's gamma and beta stay fp32.
constexpr llvm::StringLiteral kExactParameters = "nn.exact_parameters";

/// From the importer's primitive ops to layers that can all be lowered, on a module.
void buildLayerPipeline(mlir::OpPassManager &passes);

} // namespace npuvae::nn
