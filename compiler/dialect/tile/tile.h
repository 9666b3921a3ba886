#pragma once

#include "compiler/schedule/sweep.h"
#include "compiler/support/pointwise.h"

#include <mlir/Bytecode/BytecodeOpInterface.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/IR/Builders.h>
#include <mlir/IR/OpDefinition.h>
#include <mlir/IR/OpImplementation.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>

#include "compiler/dialect/tile/tile.dialect-decls.inc"
#include "compiler/dialect/tile/tile.enum-decls.inc"

#define GET_TYPEDEF_CLASSES
#include "compiler/dialect/tile/tile.typedef-decls.inc"

#define GET_ATTRDEF_CLASSES
#include "compiler/dialect/tile/tile.attrdef-decls.inc"

namespace npuvae::tile {
template <typename Op>
class Step : public mlir::OpTrait::TraitBase<Op, Step> {};
template <typename Op>
class Job : public mlir::OpTrait::TraitBase<Op, Job> {};
} // namespace npuvae::tile

#include "compiler/dialect/tile/tile.op-interface-decls.inc"

#define GET_OP_CLASSES
#include "compiler/dialect/tile/tile.op-decls.inc"

namespace npuvae::tile {

/// With more, a tap would start too far into a 64-byte line.
constexpr int64_t kMaxTapColumns = 6;

/// The extents of a tile.convolve's weights, whose blocks lie in this order.
struct WeightShape {
  /// This is 4 if the convolution doubles the image, and otherwise 1.
  int64_t corners;
  int64_t outputs;
  int64_t tapRows;
  int64_t tapColumns;
  int64_t depth;

  int64_t taps() const { return tapRows * tapColumns; }

  static WeightShape of(mlir::Value weights);
};

inline GridType gridTypeOf(mlir::Value grid) {
  return llvm::cast<GridType>(grid.getType());
}

/// The ops that become jobs, and so the layers of the program, in their order.
llvm::SmallVector<mlir::Operation *> jobsOf(mlir::func::FuncOp function);

/// The nested sweep that gives a convolution this input, or null if the input is in DRAM.
SweepOp stagingOf(mlir::Value input);

} // namespace npuvae::tile
