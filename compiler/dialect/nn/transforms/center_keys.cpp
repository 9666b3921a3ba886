#include "compiler/dialect/nn/transforms/passes.h"
#include "compiler/dialect/nn/transforms/patterns.h"

namespace npuvae::nn {

#define GEN_PASS_DEF_CENTERKEYSPASS
#include "compiler/dialect/nn/transforms/passes.pass-decls.inc"

namespace {

/// What the weights alone say of each channel's mean: the shift of a norm or an affine.
std::vector<float> knownMeansOf(mlir::Value value) {
  mlir::Operation *layer = behindReshapes(value).getDefiningOp();
  auto norm = llvm::dyn_cast_if_present<GroupNormOp>(layer);
  if (((norm && !norm.getSilu()) || llvm::isa_and_present<AffineOp>(layer)) &&
      hasConstantParameters(layer))
    return constantValue(layer->getOperand(2)).toVector();
  return std::vector<float>(shapeOf(value).back());
}

void centerKeys(MatMulOp scores) {
  mlir::Operation *keys = scores.getRhs().getDefiningOp();
  while (llvm::isa_and_present<ReshapeOp>(keys) && keys->hasOneUse())
    keys = keys->getOperand(0).getDefiningOp();
  // A norm may apply SiLU after its shift.
  if (!hasConstantParameters(keys) || llvm::isa<GroupNormOp>(keys) || !keys->hasOneUse())
    return;
  const Shape channels = shapeOf(keys->getOperand(2));
  std::vector<float> bias(channels[0]);
  if (llvm::isa<LinearOp>(keys)) {
    const std::vector<float> means = knownMeansOf(keys->getOperand(0));
    constantValue(keys->getOperand(1)).forEach([&](size_t index, float weight) {
      bias[index / means.size()] -= weight * means[index % means.size()];
    });
  }
  mlir::OpBuilder builder(keys);
  mlir::Operation *previous = keys->getOperand(2).getDefiningOp();
  keys->setOperand(2, createConstant(builder, keys->getLoc(), {channels, std::move(bias)}));
  if (previous->use_empty())
    previous->erase();
}

struct CenterKeysPass : impl::CenterKeysPassBase<CenterKeysPass> {
  void runOnOperation() override {
    for (MatMulOp scores : getOperation().getOps<MatMulOp>())
      if (scores.getTransposeRhs() && scores->hasAttr(kSplitResult))
        centerKeys(scores);
  }
};

} // namespace
} // namespace npuvae::nn
