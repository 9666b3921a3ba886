#include "compiler/conversion/dd_to_tile/subnormal_epsilon.h"

#include "compiler/conversion/dd_to_tile/uniform_affine.h"

namespace npuvae::tile {

void liftSubnormalEpsilon(dd::GroupNormOp norm) {
  if (!norm.getEpsilon().isDenormal())
    return;
  constexpr float kFactor = 0x1p20F;
  mlir::ImplicitLocOpBuilder builder(norm.getLoc(), norm);
  norm.getInputMutable().assign(createUniformAffine(builder, norm.getInput(), kFactor, 0));
  norm.setEpsilon(llvm::APFloat(norm.getEpsilon().convertToFloat() * kFactor * kFactor));
}

} // namespace npuvae::tile
