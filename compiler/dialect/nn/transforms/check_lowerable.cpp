#include "compiler/dialect/nn/nn.h"
#include "compiler/dialect/nn/transforms/passes.h"
#include "compiler/dialect/nn/transforms/patterns.h"

#include <fmt/format.h>
#include <llvm/ADT/TypeSwitch.h>

namespace npuvae::nn {

#define GEN_PASS_DEF_CHECKLOWERABLEPASS
#include "compiler/dialect/nn/transforms/passes.pass-decls.inc"

namespace {

std::string checkUpsample(UpsampleOp op) {
  const Shape from = shapeOf(op.getInput()), to = shapeOf(op);
  if (doublesBothWays(from, to))
    return {};
  return fmt::format("height and width must grow by one power of two, but grow by {} and {}",
                     to[1] / from[1], to[2] / from[2]);
}

std::string checkMatMul(MatMulOp op) {
  const mlir::Value values = op.getRhs();
  if (op.getTransposeRhs() || (values.getDefiningOp<LinearOp>() && values.hasOneUse()))
    return {};
  return "an attention's values must come from a projection that nothing else reads";
}

std::string checkLinearAttention(LinearAttentionOp op) {
  constexpr int64_t kMost = ops::LinearAttention::kMaxChannels;
  if (shapeOf(op).back() <= kMost)
    return {};
  return fmt::format("a linear attention has at most {} channels, but this has {}", kMost,
                     shapeOf(op).back());
}

/// Empty if the op can be lowered.
std::string findObstacle(mlir::Operation *op) {
  return llvm::TypeSwitch<mlir::Operation *, std::string>(op)
      .Case<GatherOp, ConcatOp>([](auto) { return "it moves too many channels"; })
      .Case<TransposeOp, SliceOp, PadOp, NormalizeOp, MeanOp, PowOp, RoundOp, ToUint8Op, ArgMinOp,
            LookUpOp, NearestCodeOp>([](auto) { return "nn-channels-last must run first"; })
      .Case([](DepthToSpaceOp op) { return op.getChannelMajor() ? "nn-fuse must run first" : ""; })
      .Case(checkUpsample)
      .Case(checkMatMul)
      .Case(checkLinearAttention)
      .Default(std::string());
}

struct CheckLowerablePass : impl::CheckLowerablePassBase<CheckLowerablePass> {
  void runOnOperation() override {
    for (mlir::Operation &op : getOperation().getOps()) {
      if (auto refused = llvm::dyn_cast<UnsupportedOp>(op)) {
        emitRefusal(refused);
        signalPassFailure();
      } else if (const std::string obstacle = findObstacle(&op); !obstacle.empty()) {
        mlir::emitError(op.getLoc(), obstacle);
        signalPassFailure();
      }
    }
    markAllAnalysesPreserved();
  }
};

} // namespace
} // namespace npuvae::nn
