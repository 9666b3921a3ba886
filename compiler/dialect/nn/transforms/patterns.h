#pragma once

#include <mlir/IR/PatternMatch.h>
#include <mlir/Transforms/GreedyPatternRewriteDriver.h>

namespace npuvae::nn {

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
