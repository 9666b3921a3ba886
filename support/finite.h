#pragma once

#include <span>

namespace npuvae {

/// Fast enough for millions of weights, whatever the caller's level of optimisation.
bool areAllFinite(std::span<const float> values);

} // namespace npuvae
