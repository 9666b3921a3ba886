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
std::optional<Orientation> jpegOrientation(std::span<const uint8_t> segment);

/// What a PNG file's eXIf chunk says, if it has one with an orientation.
std::optional<Orientation> pngOrientation(std::span<const uint8_t> file);

} // namespace npuvae::tool
