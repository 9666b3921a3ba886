// The simulated matrix unit, where nearly all of a simulation's time goes.
#pragma once

#include "ops/bfp16.h"

#include <array>

namespace npuvae::core {

using OperandBlocks = std::array<Bfp16Block, 8>;

/// [position in the block][block], which is the order that both sides of a product want.
struct alignas(64) DecodedOperand {
  float values[8][8];
};

void decodeOperand(const OperandBlocks &blocks, DecodedOperand &decoded);

/// Products are exact. They are added in fp32, in order; the hardware's order is not published.
void multiplyAccumulate(const DecodedOperand &a, const DecodedOperand &b, const float *sums,
                        float *result);

} // namespace npuvae::core
