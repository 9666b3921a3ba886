#include "tools/common/exif.h"

#include <algorithm>
#include <array>

namespace npuvae::tool {

std::optional<Orientation> exifOrientation(std::span<const uint8_t> segment) {
  constexpr std::array<uint8_t, 6> kSignature = {'E', 'x', 'i', 'f', 0, 0};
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
  if (segment.size() <= kSignature.size() ||
      !std::ranges::equal(segment.first(kSignature.size()), kSignature))
    return std::nullopt;

  // The rest is a TIFF file. What lies past its end reads as 0, which is no tag and no orientation.
  const std::span tiff = segment.subspan(kSignature.size());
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

} // namespace npuvae::tool
