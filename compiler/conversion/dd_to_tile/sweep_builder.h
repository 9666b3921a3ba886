#pragma once

#include "compiler/dialect/tile/tile.h"

namespace npuvae::tile {

class SweepBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;

  /// Adds a source or a step to the sweep that is being built.
  template <typename PieceOp, typename... Operands>
  mlir::Value add(Operands... operands) {
    return PieceOp::create(*this, getType<PieceType>(), operands...);
  }

  mlir::Value sweep(mlir::Type result, int64_t channels, llvm::function_ref<void()> buildBody) {
    auto op = SweepOp::create(*this, result, channels, TilingAttr());
    const InsertionGuard guard(*this);
    createBlock(&op.getBodyRegion());
    buildBody();
    return op.getResult(0);
  }
};

} // namespace npuvae::tile
