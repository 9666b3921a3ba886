#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace npuvae::tool {

/// How to turn a stored picture upright. The flips come first.
struct Orientation {
  bool isTransposed = false;
  /// The first row becomes the last.
  bool flipsRows = false;
  bool flipsColumns = false;
};

/// What a JPEG's APP1 segment says, if it is Exif data with an orientation.
std::optional<Orientation> exifOrientation(std::span<const uint8_t> segment);

} // namespace npuvae::tool
