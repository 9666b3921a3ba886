#include "compiler/dialect/nn/nn.h"
#include "compiler/dialect/nn/transforms/passes.h"
#include "compiler/support/diagnostics.h"
#include "support/integer_math.h"

#include <llvm/ADT/SetVector.h>

namespace npuvae::nn {

#define GEN_PASS_DEF_QUANTIZEPASS
#include "compiler/dialect/nn/transforms/passes.pass-decls.inc"

namespace {

using compiler::Precision;
using mlir::Operation;

/// Split operands take three products in place of one, and the array pads each to 32 channels.
constexpr double kProductsWhenSplit = 3;
constexpr int64_t kPaddedChannels = 32;
/// Raising layers is nearly free if they then take this share of all multiply-adds.
constexpr double kNearlyFree = 0.02;

bool isProduct(Operation *op) {
  return op->hasTrait<compiler::Multiplies>();
}

void mark(Operation *op, llvm::StringRef attribute) {
  op->setAttr(attribute, mlir::UnitAttr::get(op->getContext()));
}

/// As the array executes them.
double multiplyAddsOf(Operation *product) {
  Shape result = shapeOf(product->getResult(0));
  result.back() = roundUp(result.back(), kPaddedChannels);
  int64_t depth = shapeOf(product->getOperand(0)).back(), taps = 1;
  if (auto conv = llvm::dyn_cast<ConvOp>(product)) {
    depth = geometryOf(conv).groupDepth;
    taps = geometryOf(conv).taps();
  }
  return uncheckedElementCount(result) *
         static_cast<double>(taps * roundUp(depth, kPaddedChannels));
}

/// The products that no other precedes, and those that read only such a one's result. A latent has
/// few channels, so their errors do not average out, and all that follows builds on them.
llvm::SetVector<Operation *> findFirstProducts(mlir::Block &body) {
  llvm::SetVector<Operation *> first;
  llvm::DenseSet<Operation *> followsProduct;
  for (Operation &op : body) {
    const auto producers = llvm::make_filter_range(
        llvm::map_range(op.getOperands(), [](mlir::Value value) { return value.getDefiningOp(); }),
        [&](Operation *producer) { return followsProduct.contains(producer); });
    if (isProduct(&op) && llvm::all_of(producers, [&](Operation *p) { return first.contains(p); }))
      first.insert(&op);
    if (isProduct(&op) || !producers.empty())
      followsProduct.insert(&op);
  }
  return first;
}

void raiseFirstProducts(mlir::Block &body) {
  double budget = 0;
  for (Operation &op : body)
    budget += isProduct(&op) ? kNearlyFree * multiplyAddsOf(&op) : 0;
  for (Operation *product : findFirstProducts(body)) {
    budget -= kProductsWhenSplit * multiplyAddsOf(product);
    if (budget >= 0)
      mark(product, kSplitOperands);
  }
}

/// The product whose result is a softmax's scores and nothing else, or null.
Operation *scoresOf(Operation *op) {
  auto scores = llvm::isa<SoftmaxOp>(op) ? op->getOperand(0).getDefiningOp<MatMulOp>() : nullptr;
  return scores && scores->hasOneUse() ? scores : nullptr;
}

/// Whether all its readers split it into blocks themselves, so that they gain by its low part.
bool feedsOnlySplitProducts(mlir::Value value) {
  return !value.use_empty() && llvm::all_of(value.getUsers(), [](Operation *user) {
    return compiler::isWeightedSum(user) && user->hasAttr(kSplitOperands);
  });
}

/// The layers that are named after an ONNX node, or else those that it was folded into. A layer
/// also bears the name of the node before it, if that ended in a reshape or a transpose.
std::vector<Operation *> findLayersOf(const std::string &node, mlir::Block &body) {
  std::vector<Operation *> named, folded;
  for (Operation &op : body.without_terminator())
    if (const auto names = compiler::nodeNames(op.getLoc());
        !llvm::isa<ConstantOp, ReshapeOp>(op) && llvm::is_contained(names, node))
      (names.front() == node ? named : folded).push_back(&op);
  return named.empty() ? folded : named;
}

struct QuantizePass : impl::QuantizePassBase<QuantizePass> {
  using QuantizePassBase::QuantizePassBase;

  void raiseNode(const std::string &node) {
    const std::vector<Operation *> layers = findLayersOf(node, getOperation().front());
    bool isRaised = false;
    for (Operation *layer : layers) {
      if (Operation *product = isProduct(layer) ? layer : scoresOf(layer)) {
        mark(product, kSplitOperands);
        isRaised = true;
      }
    }
    if (isRaised)
      return;
    mlir::InFlightDiagnostic error = mlir::emitError(mlir::UnknownLoc::get(&getContext()));
    error << "'" << node << "' cannot be made precise: ";
    if (!layers.empty())
      error << "it is part of the " << compiler::kindOf(layers.back())
            << " layer, and only convolutions, projections and attention have coarse operands";
    else
      error
          << "no layer has an ONNX node of that name; `npuvae check --per-layer` lists the layers";
    signalPassFailure();
  }

  void runOnOperation() override {
    mlir::Block &body = getOperation().front();
    const bool isPlain = precision == Precision::Plain;
    for (const std::string &node : preciseNodes)
      raiseNode(node);
    if (!isPlain)
      raiseFirstProducts(body);
    for (Operation &op : body)
      if ((precision == Precision::Full && isProduct(&op)) || (!isPlain && op.hasAttr(kOnlyMoves)))
        mark(&op, kSplitOperands);

    for (const mlir::BlockArgument input : body.getArguments())
      if (feedsOnlySplitProducts(input))
        getOperation().setArgAttr(input.getArgNumber(), kSplitResult,
                                  mlir::UnitAttr::get(&getContext()));
    for (Operation &op : body) {
      auto conv = llvm::dyn_cast<ConvOp>(op);
      if (conv && conv->hasAttr(kSplitOperands) && feedsOnlySplitProducts(conv))
        mark(conv, kSplitResult);
      if (Operation *scores = scoresOf(&op);
          scores && (!isPlain || scores->hasAttr(kSplitOperands)))
        mark(scores, kSplitResult);
      if (!isPlain && conv && geometryOf(conv).isPlain(3) &&
          conv.getInput().getDefiningOp<UpsampleOp>())
        mark(conv, kSplitWeights);
      if (!isPlain && llvm::isa<GroupNormOp>(op))
        mark(&op, kExactParameters);
    }
  }
};

} // namespace
} // namespace npuvae::nn
