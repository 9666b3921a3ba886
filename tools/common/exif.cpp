#include "tools/common/exif.h"

#include <png.h>

#include <algorithm>
#include <array>

namespace npuvae::tool {
namespace {

/// Exif data is a TIFF file. What lies past its end reads as 0, which is no tag and no orientation.
std::optional<Orientation> exifOrientation(std::span<const uint8_t> tiff) {
  constexpr uint64_t kOrientationTag = 0x112, kEntryBytes = 12, kValueOffset = 8;
  // For the tag's values 1 to 8.
  constexpr std::array<Orientation, 8> kOrientations = {{
      {},
      {.flipsColumns = true},
      {.flipsRows = true, .flipsColumns = true},
      {.flipsRows = true},
      {.isTransposed = true},
      {.isTransposed = true, .flipsRows = true},
      {.isTransposed = true, .flipsRows = true, .flipsColumns = true},
      {.isTransposed = true, .flipsColumns = true},
  }};
  const auto number = [&](uint64_t offset, uint64_t bytes) {
    uint64_t value = 0;
    for (uint64_t byte = 0; byte < bytes && offset + bytes <= tiff.size(); ++byte)
      value = value << 8 | tiff[offset + (tiff[0] == 'M' ? byte : bytes - 1 - byte)];
    return value;
  };
  const uint64_t directory = number(4, 4);
  const uint64_t entries = std::min<uint64_t>(number(directory, 2), tiff.size() / kEntryBytes);
  for (uint64_t index = 0; index < entries; ++index) {
    const uint64_t entry = directory + 2 + index * kEntryBytes;
    const uint64_t value = number(entry + kValueOffset, 2);
    if (number(entry, 2) == kOrientationTag && value >= 1 && value <= kOrientations.size())
      return kOrientations[value - 1];
  }
  return std::nullopt;
}

} // namespace

std::optional<Orientation> jpegOrientation(std::span<const uint8_t> segment) {
  constexpr std::array<uint8_t, 6> kSignature = {'E', 'x', 'i', 'f', 0, 0};
  if (segment.size() <= kSignature.size() ||
      !std::ranges::equal(segment.first(kSignature.size()), kSignature))
    return std::nullopt;
  return exifOrientation(segment.subspan(kSignature.size()));
}

// libpng's simplified reader does not hand out this chunk.
std::optional<Orientation> pngOrientation(std::span<const uint8_t> file) {
  constexpr size_t kSignatureBytes = 8, kHeaderBytes = 8, kChecksumBytes = 4;
  constexpr std::array<uint8_t, 4> kType = {'e', 'X', 'I', 'f'};
  for (size_t start = kSignatureBytes; start + kHeaderBytes <= file.size();) {
    const size_t length = png_get_uint_32(&file[start]);
    const std::span rest = file.subspan(start + kHeaderBytes);
    if (std::ranges::equal(file.subspan(start + 4, kType.size()), kType))
      return exifOrientation(rest.first(std::min(length, rest.size())));
    start += kHeaderBytes + length + kChecksumBytes;
  }
  return std::nullopt;
}

} // namespace npuvae::tool
