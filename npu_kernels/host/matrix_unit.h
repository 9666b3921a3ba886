// The simulated matrix unit, where nearly all of a simulation's time goes.
#pragma once

#include "ops/bfp16.h"

#include <array>
#include <optional>

namespace npuvae::core {

using OperandBlocks = std::array<Bfp16Block, 8>;

/// An operand's values, in an order that is the matrix unit's own.
struct alignas(64) DecodedOperand {
  float values[8][8];
};

struct MatrixUnit {
  void (*decodeLeft)(const OperandBlocks &blocks, DecodedOperand &decoded);
  void (*decodeRight)(const OperandBlocks &blocks, DecodedOperand &decoded);
  /// Products are exact. They are added in fp32, in order; the hardware's order is not published.
  void (*multiplyAccumulate)(const DecodedOperand &left, const DecodedOperand &right,
                             const float *sums, float *result);
};

/// For any processor.
MatrixUnit portableMatrixUnit();
/// Twice as fast with the same bits, where the processor has AVX-512 VBMI.
std::optional<MatrixUnit> wideMatrixUnit();

inline const MatrixUnit &matrixUnit() {
  static const MatrixUnit unit = wideMatrixUnit().value_or(portableMatrixUnit());
  return unit;
}

} // namespace npuvae::core
