#pragma once

#include "compiler/dialect/nn/nn.h"
#include "compiler/dialect/nn/transforms/placement.h"

#include <mlir/IR/PatternMatch.h>
#include <mlir/Transforms/GreedyPatternRewriteDriver.h>

namespace npuvae::nn {

/// The ONNX nodes of both ops.
inline mlir::Location fusedLocation(mlir::Operation *first, mlir::Operation *second) {
  llvm::SmallVector<mlir::Location> nodes;
  for (mlir::Operation *op : {first, second}) {
    if (const auto fused = llvm::dyn_cast<mlir::FusedLoc>(op->getLoc()))
      llvm::append_range(nodes, fused.getLocations());
    else
      nodes.push_back(op->getLoc());
  }
  abridge(nodes);
  return mlir::FusedLoc::get(first->getContext(), nodes);
}

/// The earliest tensor with the same elements in the same order.
inline mlir::Value behindReshapes(mlir::Value value) {
  while (auto reshape = value.getDefiningOp<ReshapeOp>())
    value = reshape.getInput();
  return value;
}

/// Whether the op has the operands (input, constant, constant), as every layer with weights does.
inline bool hasConstantParameters(mlir::Operation *op) {
  return op && op->hasTrait<compiler::HasParameters>() &&
         llvm::all_of(op->getOperands().drop_front(), isConstant);
}

/// Whether the op is a linear or a convolution of one group, with constant weights [out, in, ...].
inline bool mixesAllChannels(mlir::Operation *op) {
  auto conv = llvm::dyn_cast_if_present<ConvOp>(op);
  return hasConstantParameters(op) && compiler::isWeightedSum(op) &&
         (!conv || geometryOf(conv).groups == 1);
}

/// Applies rewrites, each a function of one kind of op, until none matches.
template <typename... Ops>
llvm::LogicalResult applyPatterns(mlir::Operation *root,
                                  llvm::LogicalResult (*...rewrites)(Ops,
                                                                     mlir::PatternRewriter &)) {
  mlir::RewritePatternSet patterns(root->getContext());
  (patterns.add(rewrites), ...);
  return mlir::applyPatternsGreedily(root, std::move(patterns),
                                     mlir::GreedyRewriteConfig().setUseTopDownTraversal());
}

} // namespace npuvae::nn
