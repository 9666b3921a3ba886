#pragma once

#include "compiler/conversion/dd_to_tile/sweep_builder.h"
#include "ops/op_list.h"

#include <map>

namespace npuvae::tile {

/// Writes linear attentions as sweeps. All heads go through one product of the values and the keys,
/// of which a mask keeps the blocks on the diagonal.
///
/// A channel of the keys may have a far smaller sum than its neighbours, and would vanish in a
/// block of them, perhaps from the divisor alone. So the product is divided by those sums, and the
/// queries are multiplied by them. The result is then a weighted mean of the values however its
/// weights are rounded.
class LinearAttentionBuilder {
public:
  explicit LinearAttentionBuilder(SweepBuilder &builder) : builder_(builder) {}

  /// The operands are the BF16 grids of the queries, the keys and the values.
  mlir::Value build(ops::LinearAttention params, mlir::ValueRange operands, GridType result);

private:
  GridType grid(schedule::Extent extent, Format format) const;
  template <typename T>
  mlir::Value constant(llvm::StringRef name, const ops::TensorType &type,
                       const std::vector<T> &elements);

  mlir::Value asTokens(mlir::Value image);
  /// Takes the first `channels` of a BF16 grid.
  mlir::Value encode(mlir::Value input, Format format, int64_t channels,
                     const std::optional<ops::Pointwise> &function = std::nullopt);
  mlir::Value product(mlir::Value left, mlir::Value right, schedule::Extent extent, Format format);
  /// Adds a step that multiplies by a grid.
  mlir::Value multiply(mlir::Value piece, mlir::Value other);
  mlir::Value headMask(int64_t channels, int64_t depth);
  mlir::Value invertTotals(mlir::Value weights, int64_t depth, float epsilon);

  SweepBuilder &builder_;
  /// By the channels, and those of one head.
  std::map<std::pair<int64_t, int64_t>, mlir::Value> masks_;
};

} // namespace npuvae::tile
