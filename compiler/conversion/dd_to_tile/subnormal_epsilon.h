#pragma once

#include "compiler/dialect/dd/dd.h"

namespace npuvae::tile {

/// The cores square the inverse root of variance + epsilon, which overflows if that sum is
/// subnormal. So a norm with such an epsilon gets its input times 2^20 and its epsilon times 2^40,
/// which gives the same result. Any other norm stays as it is.
void liftSubnormalEpsilon(dd::GroupNormOp norm);

} // namespace npuvae::tile
