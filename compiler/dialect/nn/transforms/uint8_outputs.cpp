#include "compiler/dialect/nn/ports.h"
#include "compiler/dialect/nn/transforms/passes.h"
#include "compiler/dialect/nn/transforms/patterns.h"

#include <cmath>

namespace npuvae::nn {

#define GEN_PASS_DEF_UINT8OUTPUTSPASS
#include "compiler/dialect/nn/transforms/passes.pass-decls.inc"

namespace {

bool onlyMoves(mlir::Operation *op) {
  return llvm::isa<ReshapeOp, TransposeOp, SliceOp, GatherOp>(op);
}

/// The outputs that show this value, or nothing if anything else reads it.
std::optional<llvm::SmallVector<unsigned>> findOutputsOf(mlir::Value value) {
  llvm::SmallVector<unsigned> outputs;
  for (llvm::SmallVector<mlir::Value> pending = {value}; !pending.empty();) {
    for (mlir::OpOperand &use : pending.pop_back_val().getUses()) {
      if (llvm::isa<mlir::func::ReturnOp>(use.getOwner()))
        outputs.push_back(use.getOperandNumber());
      else if (onlyMoves(use.getOwner()))
        pending.push_back(use.getOwner()->getResult(0));
      else
        return std::nullopt;
    }
  }
  return outputs;
}

bool commutesWithRounding(mlir::Operation *op) {
  auto clip = llvm::dyn_cast<PointwiseOp>(op);
  return onlyMoves(op) || (clip && clip.is(ops::PointwiseKind::Clip) &&
                           llvm::all_of(clip.function().arguments,
                                        [](float bound) { return bound == std::trunc(bound); }));
}

/// The rounding whose result reaches this op and no other, or null.
RoundOp findRounding(ToUint8Op cast) {
  mlir::Operation *op = cast.getInput().getDefiningOp();
  while (op && op->hasOneUse() && commutesWithRounding(op))
    op = op->getOperand(0).getDefiningOp();
  return op && op->hasOneUse() ? llvm::dyn_cast<RoundOp>(op) : nullptr;
}

/// A clip that changes only values which the host will clip to 0 or 255 anyway, or null. Without it
/// a decoder with attention stays in one kernel set.
PointwiseOp findNeedlessClip(ToUint8Op cast) {
  float black = 0, white = 255;
  for (mlir::Operation *op = cast.getInput().getDefiningOp(); op && op->hasOneUse();) {
    if (auto clip = llvm::dyn_cast<PointwiseOp>(op); clip && clip.is(ops::PointwiseKind::Clip)) {
      const auto [min, max] = clip.function().arguments;
      return min <= black && max >= white ? clip : nullptr;
    }
    if (onlyMoves(op)) {
      op = op->getOperand(0).getDefiningOp();
      continue;
    }
    const bool scales = llvm::isa<MulOp>(op);
    const auto found = scales || llvm::isa<AddOp>(op) ? besideNumber(op) : std::nullopt;
    if (!found || (scales && found->number <= 0))
      return nullptr;
    for (float *bound : {&black, &white})
      *bound = scales ? *bound / found->number : *bound - found->number;
    op = found->operand.getDefiningOp();
  }
  return nullptr;
}

/// The op before it takes on its node, so that some layer lists that.
void bypass(mlir::Operation *op) {
  if (mlir::Operation *producer = op->getOperand(0).getDefiningOp())
    producer->setLoc(fusedLocation(producer, op));
  op->replaceAllUsesWith(op->getOperands());
  op->erase();
}

struct Uint8OutputsPass : impl::Uint8OutputsPassBase<Uint8OutputsPass> {
  void runOnOperation() override {
    mlir::func::FuncOp function = getOperation();
    const auto unit = mlir::UnitAttr::get(&getContext());
    // From the end, so that a cast before another then has only outputs to read it.
    const auto casts = llvm::to_vector(function.getOps<ToUint8Op>());
    for (ToUint8Op cast : llvm::reverse(casts)) {
      const auto outputs = findOutputsOf(cast);
      if (!outputs || !llvm::all_of(*outputs, [&](unsigned output) {
            return function.getResultAttr(output, kUint8Port);
          }))
        continue;
      if (RoundOp rounding = findRounding(cast)) {
        for (const unsigned output : *outputs)
          function.setResultAttr(output, kRoundedPort, unit);
        bypass(rounding);
      }
      while (PointwiseOp clip = findNeedlessClip(cast))
        bypass(clip);
      bypass(cast);
    }
  }
};

} // namespace
} // namespace npuvae::nn
