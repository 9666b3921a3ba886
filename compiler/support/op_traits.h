// What passes ask of an nn or dd op. Each op lists its own where it is defined.
#pragma once

#include <mlir/IR/OpDefinition.h>

namespace npuvae::compiler {

/// It is a convolution or a matrix product, so the matrix unit takes its operands as BFP16.
template <typename Op>
class Multiplies : public mlir::OpTrait::TraitBase<Op, Multiplies> {};

/// Its operands are an input, then weights or a scale, then a bias or a shift.
template <typename Op>
class HasParameters : public mlir::OpTrait::TraitBase<Op, HasParameters> {};

/// It depends on which pixels are neighbours, so it reads and writes images and never tokens.
template <typename Op>
class NeedsImage : public mlir::OpTrait::TraitBase<Op, NeedsImage> {};

/// Each element of its result stands at the same row-major place as in its operands.
template <typename Op>
class KeepsOrder : public mlir::OpTrait::TraitBase<Op, KeepsOrder> {};

/// Whether it multiplies its input by weights and adds a bias. The op may be null.
inline bool isWeightedSum(mlir::Operation *op) {
  return op && op->hasTrait<Multiplies>() && op->hasTrait<HasParameters>();
}

} // namespace npuvae::compiler
