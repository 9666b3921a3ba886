#pragma once

#include <cstdint>
#include <span>

namespace npuvae {

/// Fast enough for millions of weights, whatever the caller's level of optimisation.
bool areAllFinite(std::span<const float> values);

/// The NaNs and infinities.
int64_t countNonFinite(std::span<const float> values);

} // namespace npuvae
