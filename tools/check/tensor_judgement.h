// Tells a fault in an NPU's result from the noise of its own rounding.
#pragma once

#include "tools/check/tensor_values.h"
#include "tools/common/deviation.h"

namespace npuvae::tool {

struct TensorJudgement {
  /// Over all values.
  Deviation deviation;
  int64_t values = 0;
  int64_t pieces = 0;
  /// The worst value of each piece that is further off than rounding explains, in reading order.
  std::vector<PieceOfValues::Value> wrong;
};

/// Each piece is judged alone, so that a fault in one core or at one edge is not averaged away.
TensorJudgement judgeTensor(const device::DeviceTensor &tensor, std::span<const std::byte> expected,
                            std::span<const std::byte> actual);

} // namespace npuvae::tool
