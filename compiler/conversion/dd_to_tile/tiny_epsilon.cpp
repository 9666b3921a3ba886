#include "compiler/conversion/dd_to_tile/tiny_epsilon.h"

#include "compiler/conversion/dd_to_tile/uniform_affine.h"

namespace npuvae::tile {
namespace {

template <typename NormOp>
void liftEpsilon(NormOp norm) {
  if (norm.getEpsilon().isNormal())
    return;
  constexpr float kFactor = 0x1p20F;
  mlir::ImplicitLocOpBuilder builder(norm.getLoc(), norm);
  norm.getInputMutable().assign(createUniformAffine(builder, norm.getInput(), kFactor, 0));
  norm.setEpsilon(llvm::APFloat(norm.getEpsilon().convertToFloat() * kFactor * kFactor));
}

} // namespace

void liftTinyEpsilons(mlir::func::FuncOp function) {
  llvm::for_each(function.getOps<dd::GroupNormOp>(), liftEpsilon<dd::GroupNormOp>);
  llvm::for_each(function.getOps<dd::PixelNormOp>(), liftEpsilon<dd::PixelNormOp>);
}

} // namespace npuvae::tile
