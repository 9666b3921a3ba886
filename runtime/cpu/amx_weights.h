// Makes a convolution's weights into the BF16 operand that AMX multiplies by.
#pragma once

#include "runtime/cpu/constants.h"

namespace npuvae::cpu {

/// One operand of the stage's shape for each of its corners.
Buffer makeAmxWeights(const Weights &weights, const AmxStage &stage);

} // namespace npuvae::cpu
