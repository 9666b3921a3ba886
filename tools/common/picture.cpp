#include "tools/common/picture.h"

#include "support/error.h"
#include "tools/common/numbered_files.h"

#include <fmt/ranges.h>
#include <png.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace npuvae::tool {
namespace {

constexpr std::array<png_uint_32, 4> kFormatByChannels = {PNG_FORMAT_GRAY, PNG_FORMAT_GA,
                                                          PNG_FORMAT_RGB, PNG_FORMAT_RGBA};

/// The port as a view of the pictures that it holds, if it holds any.
std::optional<meta::Port> asPictures(const meta::Port &port) {
  std::vector<meta::Port> readings;
  if (port.showsStoredImage())
    readings = {port};
  else if (port.shape.size() == 4)
    readings = {meta::Port::withShape(port.name, port.shape, meta::Layout::ChannelsFirst),
                meta::Port::withShape(port.name, port.shape, meta::Layout::ChannelsLast)};
  for (const meta::Port &reading : readings)
    if (reading.storedShape.size() == 4 &&
        reading.storedShape.back() <= std::ssize(kFormatByChannels))
      return reading;
  return std::nullopt;
}

meta::Port requirePictures(const meta::Port &port) {
  if (std::optional<meta::Port> pictures = asPictures(port))
    return std::move(*pictures);
  throw Error("a PNG holds an image of 1 to 4 channels, and the output is {}; write a .npy file",
              fmt::join(port.shape, "x"));
}

} // namespace

PixelRange PixelRange::parse(std::string_view text) {
  if (text != "-1..1" && text != "0..1")
    throw Error("--range is \"{}\"; it must be -1..1 or 0..1", text);
  return {text == "0..1" ? 0.0F : -1.0F, 1};
}

PixelRange PixelRange::of(const meta::Port &port) const {
  return port.elementType == meta::ElementType::Uint8 ? PixelRange{0, 255} : *this;
}

double PixelRange::normalize(float value) const {
  return std::clamp((double{value} - black) / (white - black), 0.0, 1.0);
}

uint8_t PixelRange::toByte(float value) const {
  return std::lround(255 * normalize(value));
}

Bytes encodePng(const uint8_t *pixels, int64_t height, int64_t width, int64_t channels) {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(width),
                  .height = static_cast<png_uint_32>(height),
                  .format = kFormatByChannels.at(channels - 1)};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  Bytes bytes(size);
  if (!png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels, 0, nullptr))
    throw Error("cannot encode the PNG: {}", image.message);
  bytes.resize(size);
  return bytes;
}

std::vector<std::filesystem::path> pngPaths(const std::filesystem::path &path,
                                            const meta::Port &port) {
  std::vector<std::filesystem::path> paths(requirePictures(port).storedShape[0]);
  for (int64_t image = 0; image < std::ssize(paths); ++image)
    paths[image] = paths.size() == 1 ? path : NumberedFiles::after(path, std::ssize(paths))[image];
  return paths;
}

std::vector<std::filesystem::path> writePngs(const std::filesystem::path &path,
                                             const meta::Port &port, std::span<const float> values,
                                             PixelRange range) {
  std::vector<uint8_t> pixels(values.size());
  const meta::Port pictures = requirePictures(port);
  pictures.view.forEachElement([&](int64_t index, int64_t channelsLastIndex) {
    if (std::isnan(values[index]))
      throw Error("the decoded picture holds NaN, which a PNG cannot; write a .npy file to see it");
    pixels[channelsLastIndex] = range.toByte(values[index]);
  });
  const Shape &shape = pictures.storedShape;
  std::vector<std::filesystem::path> paths = pngPaths(path, port);
  for (int64_t image = 0; image < shape[0]; ++image) {
    const uint8_t *first = &pixels[pixels.size() / shape[0] * image];
    replaceFile(paths[image], encodePng(first, shape[1], shape[2], shape[3]));
  }
  return paths;
}

} // namespace npuvae::tool
