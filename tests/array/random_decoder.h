#pragma once

#include "tests/support/op_cases.h"

namespace npuvae::test {

/// A small decoder. The size, the family, the depth, the widths and the weights are all drawn.
OpCase makeRandomDecoder(uint32_t seed);

} // namespace npuvae::test
