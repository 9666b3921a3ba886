// Raw bytes, and the ways to and from them.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

namespace npuvae {

using Bytes = std::vector<std::byte>;
/// Bytes that lie in several places, and count one after the other.
using BytePieces = std::vector<std::span<const std::byte>>;

inline std::span<const std::byte> asBytes(std::string_view text) {
  return std::as_bytes(std::span(text));
}

inline std::string_view asText(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char *>(bytes.data()), bytes.size()};
}

template <typename Element>
Bytes copyAsBytes(const std::vector<Element> &elements) {
  const auto bytes = std::as_bytes(std::span(elements));
  return {bytes.begin(), bytes.end()};
}

} // namespace npuvae
