// Estimates what one layer's errors cost the picture, without decoding once for each layer.
//
// Give each value of the picture a random sign, and take the gradient of their signed sum with
// respect to the layer's result. The product of that gradient with the layer's errors then has the
// picture's squared error as its mean square. Errors that lie far apart reach different pixels, so
// each window of the layer is a draw of its own, and one gradient is enough.
#pragma once

#include "support/bf16.h"
#include "support/shape.h"

namespace npuvae::tool {

/// A layer's errors: all of them, or for a large layer those in evenly spread blocks of pixels.
class ErrorSample {
public:
  /// The shape is that of an image or of tokens.
  ErrorSample(const Shape &shape, std::span<const float> expected, std::span<const float> actual);

  /// The sum of the squared errors that they cause in the picture.
  double effectOnPicture(std::span<const float> gradient) const;

private:
  /// The images of a batch lie below each other, and tokens in rows of a nominal width.
  int64_t width_;
  int64_t channels_;
  std::vector<int64_t> pixels_;
  std::vector<Bf16> errors_;
};

} // namespace npuvae::tool
