// Activation functions that exporters write as x times a gate of x.
#include "compiler/dialect/nn/transforms/passes.h"
#include "compiler/dialect/nn/transforms/patterns.h"

namespace npuvae::nn {

#define GEN_PASS_DEF_RECOGNIZEGATESPASS
#include "compiler/dialect/nn/transforms/passes.pass-decls.inc"

namespace {

using ops::PointwiseKind;

/// Whether `value` is x / 6 + 1 / 2, by any number of affines.
bool isHardSigmoidRamp(mlir::Value value, mlir::Value x) {
  float slope = 1, offset = 0;
  while (value != x) {
    auto affine = value.getDefiningOp<AffineOp>();
    if (!hasConstantParameters(affine))
      return false;
    const Floats scale = constantValue(affine.getScale()), shift = constantValue(affine.getShift());
    if (!isAll(scale, scale.front()) || !isAll(shift, shift.front()))
      return false;
    offset += slope * shift.front();
    slope *= scale.front();
    value = affine.getInput();
  }
  constexpr float kRounding = 1e-6F;
  return std::abs(6 * slope - 1) < kRounding && std::abs(2 * offset - 1) < kRounding;
}

/// The function that `x * gate` is, if the table has it.
std::optional<PointwiseKind> findGatedKind(mlir::Value x, PointwiseOp gate) {
  const ops::Pointwise function = gate.function();
  if (function.kind == PointwiseKind::Sigmoid && gate.getInput() == x)
    return PointwiseKind::Silu;
  if (function.kind == PointwiseKind::Clip && function.arguments == ops::PointwiseArguments{0, 1} &&
      isHardSigmoidRamp(gate.getInput(), x))
    return PointwiseKind::HardSwish;
  return std::nullopt;
}

llvm::LogicalResult recognizeGate(MulOp product, mlir::PatternRewriter &rewriter) {
  for (const unsigned side : {0, 1}) {
    const mlir::Value x = product->getOperand(side);
    auto gate = product->getOperand(1 - side).getDefiningOp<PointwiseOp>();
    if (const auto kind = gate ? findGatedKind(x, gate) : std::nullopt) {
      rewriter.replaceOp(product, PointwiseOp::create(rewriter, fusedLocation(gate, product),
                                                      x.getType(), x, ops::Pointwise{*kind}));
      return llvm::success();
    }
  }
  return rewriter.notifyMatchFailure(product, "neither operand is a known gate of the other");
}

struct RecognizeGatesPass : impl::RecognizeGatesPassBase<RecognizeGatesPass> {
  void runOnOperation() override {
    if (llvm::failed(applyPatterns(getOperation(), recognizeGate)))
      signalPassFailure();
  }
};

} // namespace
} // namespace npuvae::nn
