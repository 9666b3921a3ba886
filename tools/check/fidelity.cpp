#include "tools/check/fidelity.h"

#include "tools/common/deviation.h"

namespace npuvae::tool {

Fidelity compare(std::span<const float> expected, std::span<const float> actual, PixelRange range) {
  Deviation values;
  Deviation clipped;
  for (size_t i = 0; i < expected.size(); ++i) {
    values.add(expected[i], actual[i]);
    clipped.add(range.normalize(expected[i]), range.normalize(actual[i]));
  }
  return {decibels(static_cast<double>(expected.size()), clipped.noise), values.snrDb(),
          values.largestError};
}

} // namespace npuvae::tool
