// Lays an op list's constants out as the kernels read them.
#pragma once

#include "runtime/cpu/plan.h"

namespace npuvae::cpu {

/// BFP16 weights, and how many of their parts an op multiplies by.
struct Weights {
  const ops::Tensor *tensor;
  int64_t parts;
};

template <typename T>
Buffer zeros(int64_t count) {
  const int64_t bytes = count * sizeof(T);
  return {bytes, std::vector<std::byte>(bytes)};
}

/// F32 or BF16 tensors of one value per channel, as one padded fp32 row each.
Buffer makeChannelRows(const ops::OpList &list, std::span<const ops::TensorId> constants);

/// The weights of a MatMul or a 1x1 convolution, as a Matrix of [columns, depth].
Buffer makeWeightMatrix(const Weights &weights, const PackedShape &shape);

/// The weights of a 3x3 convolution, for winograd::transformFilters.
Buffer makeFilterTaps(const Weights &weights, const PackedShape &shape);

/// The weights of any convolution, as one packed right operand [taps * depth, outputs] per group.
Buffer makeGroupMatrices(const Weights &weights, const ops::ConvGeometry &geometry);

/// The same weights for sumTaps.
Buffer makeDepthwiseTaps(const Weights &weights, const ops::ConvGeometry &geometry);

/// A bias, as one padded row per group.
Buffer makeGroupBiases(const ops::Tensor &bias, const ops::ConvGeometry &geometry);

/// A row of zeros that can stand for any row of the matrix.
Buffer makeZeroRow(const Matrix &matrix);

} // namespace npuvae::cpu
