#include "compiler/dialect/nn/transforms/pixel_shuffle.h"

#include <algorithm>
#include <array>

namespace npuvae::nn {

std::optional<PixelShuffle> PixelShuffle::find(const Shape &image, const View &view,
                                               const Shape &stored) {
  const int64_t pixels = stored.back() / image[3];
  if (pixels < 2 || stored.back() % image[3] != 0 || stored.front() != image.front())
    return std::nullopt;
  for (int64_t height = 1; height <= std::min(pixels, image[1]); ++height) {
    for (const bool isChannelMajor : {false, true}) {
      const PixelShuffle shuffle{{height, pixels / height}, isChannelMajor};
      if (pixels % height == 0 && (stored.size() == 3 || stored == shuffle.packedShape(image)) &&
          shuffle.packedView(image, View::identity(elementCount(image))) == view)
        return shuffle;
    }
  }
  return std::nullopt;
}

Shape PixelShuffle::packedShape(const Shape &image) const {
  const auto [height, width] = block;
  return {image[0], image[1] / height, image[2] / width, image[3] * height * width};
}

std::optional<View> PixelShuffle::packedView(const Shape &image, const View &view) const {
  const auto [height, width] = block;
  if (image[1] % height != 0 || image[2] % width != 0)
    return std::nullopt;
  const int64_t channels = image[3], row = image[2] * channels;
  const int64_t perPixel = isChannelMajor ? 1 : channels;
  // The strides at which the rows of blocks, the rows in a block, the columns of blocks, the
  // columns in a block and the channels start: in the image, and before the shuffle.
  const std::array<std::pair<int64_t, int64_t>, 5> levels = {{
      {height * row, height * row},
      {row, width * perPixel},
      {width * channels, height * width * channels},
      {channels, perPixel},
      {1, isChannelMajor ? height * width : 1},
  }};
  View::Digits digits;
  for (const auto [extent, stride] : view.digits()) {
    int64_t top = extent * stride;
    for (const auto &[inImage, packed] : levels) {
      const int64_t bottom = std::max(inImage, stride);
      if (bottom >= top)
        continue;
      if (top % bottom != 0 || bottom % stride != 0 || bottom % inImage != 0)
        return std::nullopt;
      digits.push_back({top / bottom, bottom / inImage * packed});
      top = bottom;
    }
  }
  return View(digits);
}

} // namespace npuvae::nn
