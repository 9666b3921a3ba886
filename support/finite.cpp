#include "support/finite.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace npuvae {

bool areAllFinite(std::span<const float> values) {
  // With no early exit, this vectorises.
  int areFinite = 1;
  for (const float value : values)
    areFinite &= static_cast<int>(std::abs(value) <= std::numeric_limits<float>::max());
  return areFinite != 0;
}

int64_t countNonFinite(std::span<const float> values) {
  return std::ranges::count_if(values, [](float value) { return !std::isfinite(value); });
}

} // namespace npuvae
