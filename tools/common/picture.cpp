#include "tools/common/picture.h"

#include "support/error.h"
#include "tools/common/deviation.h"

#include <fmt/ranges.h>
#include <png.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>

namespace npuvae::tool {
namespace {

constexpr std::array<png_uint_32, 4> kFormatByChannels = {PNG_FORMAT_GRAY, PNG_FORMAT_GA,
                                                          PNG_FORMAT_RGB, PNG_FORMAT_RGBA};

std::filesystem::path numbered(const std::filesystem::path &path, int64_t index, int64_t count) {
  if (count == 1)
    return path;
  return path.parent_path() / fmt::format("{}_{:0{}}{}", path.stem().string(), index,
                                          std::to_string(count - 1).size(),
                                          path.extension().string());
}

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

FloatArray decodePng(std::span<const std::byte> bytes, PixelRange range) {
  constexpr int64_t kMostPixels = 1 << 26, kColours = 3, kStoredChannels = 4;
  png_image image{.version = PNG_IMAGE_VERSION};
  const std::unique_ptr<png_image, void (*)(png_imagep)> owner(&image, png_image_free);
  if (!png_image_begin_read_from_memory(&image, bytes.data(), bytes.size()))
    throw Error("it cannot be read as a PNG ({}); save the picture as one", image.message);
  const int64_t count = int64_t{image.width} * image.height;
  if (count > kMostPixels)
    throw Error("it has {}x{} pixels, and the limit is 2^26", image.width, image.height);
  image.format = PNG_FORMAT_RGBA;
  // Otherwise 16 bits would be taken for linear light.
  image.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
  std::vector<uint8_t> pixels(count * kStoredChannels);
  if (!png_image_finish_read(&image, nullptr, pixels.data(), 0, nullptr))
    throw Error("the PNG is damaged or cut short: {}", image.message);
  FloatArray picture{{1, kColours, image.height, image.width},
                     std::vector<float>(kColours * count)};
  for (int64_t index = 0; index < kColours * count; ++index) {
    const float share = pixels[index % count * kStoredChannels + index / count] / 255.0F;
    picture.values[index] = range.black + share * (range.white - range.black);
  }
  return picture;
}

std::vector<std::filesystem::path> pngPaths(const std::filesystem::path &path,
                                            const meta::Port &port) {
  std::vector<std::filesystem::path> paths(requirePictures(port).storedShape[0]);
  for (int64_t image = 0; image < std::ssize(paths); ++image)
    paths[image] = numbered(path, image, std::ssize(paths));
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
    pixels[channelsLastIndex] = std::lround(255 * range.normalize(values[index]));
  });
  const Shape &shape = pictures.storedShape;
  std::vector<std::filesystem::path> paths = pngPaths(path, port);
  for (int64_t image = 0; image < shape[0]; ++image) {
    const uint8_t *first = &pixels[pixels.size() / shape[0] * image];
    replaceFile(paths[image], encodePng(first, shape[1], shape[2], shape[3]));
  }
  return paths;
}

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
