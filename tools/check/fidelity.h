// How near a picture is to the expected one.
#pragma once

#include "tools/common/picture.h"

namespace npuvae::tool {

struct Fidelity {
  /// Both pictures are clipped to the range first, and the range's width is the peak.
  double psnrDb;
  /// These two are of the values as they are.
  double snrDb;
  double largestError;
};

Fidelity compare(std::span<const float> expected, std::span<const float> actual, PixelRange range);

} // namespace npuvae::tool
