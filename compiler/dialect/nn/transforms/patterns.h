#pragma once

#include "compiler/dialect/nn/nn.h"
#include "compiler/dialect/nn/transforms/placement.h"

#include <mlir/IR/PatternMatch.h>
#include <mlir/Transforms/GreedyPatternRewriteDriver.h>

#include <bit>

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

/// A sum or a product of a tensor and one number.
struct BesideNumber {
  mlir::Value operand;
  float number;
};

/// Takes an nn.add or an nn.mul, which may be null. The number may be on either side.
inline std::optional<BesideNumber> besideNumber(mlir::Operation *op) {
  if (op)
    for (const unsigned side : {0, 1})
      if (const std::optional<float> number = numberIn(op->getOperand(1 - side)))
        return BesideNumber{op->getOperand(side), *number};
  return std::nullopt;
}

/// Whether an image grows by one power of two both ways, as the op list's upsamplings can make it.
inline bool doublesBothWays(const Shape &from, const Shape &to) {
  const uint64_t factor = to[1] / from[1];
  return factor > 1 && std::has_single_bit(factor) && to[1] == factor * from[1] &&
         to[2] == factor * from[2];
}

/// Of a gather or a concat, which may be null.
template <typename Op>
bool runsAlongChannels(Op op) {
  return op && op.getAxis() + 1 == shapeOf(op).size();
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

/// The same op with the same attributes, on other operands.
inline mlir::Operation *copyLayer(mlir::Operation *layer, mlir::Location location, mlir::Type type,
                                  mlir::ValueRange operands, mlir::OpBuilder &builder) {
  return builder.create(location, layer->getName().getIdentifier(), operands, type,
                        layer->getAttrDictionary().getValue());
}

/// Gives the term itself if the sum is still null.
inline mlir::Value addTo(mlir::Value sum, mlir::Value term, mlir::OpBuilder &builder) {
  return sum ? AddOp::create(builder, term.getLoc(), sum.getType(), sum, term) : term;
}

/// Gives the input itself if that is what is picked.
inline mlir::Value pickChannels(mlir::Value input, llvm::ArrayRef<int64_t> channels,
                                mlir::Location location, mlir::OpBuilder &builder) {
  const ops::IndexRuns picked = ops::IndexRuns::of(channels);
  if (picked == ops::IndexRuns::all(shapeOf(input).back()))
    return input;
  return createGather(builder, location, input, std::ssize(shapeOf(input)) - 1, picked);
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
