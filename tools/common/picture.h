// A decoder's output as pictures.
#pragma once

#include "meta/bundle/model_interface.h"
#include "support/files.h"
#include "support/float_array.h"

#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

namespace npuvae::tool {

/// The values that stand for black and white in a model's output.
struct PixelRange {
  float black;
  float white;

  /// Takes "-1..1" or "0..1".
  static PixelRange parse(std::string_view text);

  /// This range for a float output, and 0..255 for a uint8 one.
  PixelRange of(const meta::Port &port) const;

  /// From 0 for black to 1 for white, clipped.
  double normalize(float value) const;
  /// The same from 0 to 255, rounded.
  uint8_t toByte(float value) const;
};

/// Takes rows of pixels with 1 to 4 channels of 8 bits.
Bytes encodePng(const uint8_t *pixels, int64_t height, int64_t width, int64_t channels);

/// The files that writePngs would write. Throws unless the port holds grey, RGB or RGBA images.
std::vector<std::filesystem::path> pngPaths(const std::filesystem::path &path,
                                            const meta::Port &port);

/// Writes 8 bits a channel to `path`, or a batch to NAME_0.png, NAME_1.png and so on.
std::vector<std::filesystem::path> writePngs(const std::filesystem::path &path,
                                             const meta::Port &port, std::span<const float> values,
                                             PixelRange range);

} // namespace npuvae::tool
