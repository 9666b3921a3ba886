#include "support/finite.h"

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

} // namespace npuvae
