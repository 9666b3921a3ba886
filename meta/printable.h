#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

namespace npuvae::meta {

/// Spells out control characters, so that a name from a model cannot drive a terminal.
inline std::string printable(std::string_view text) {
  std::string result;
  for (const unsigned char c : text)
    if (c < 0x20 || c == 0x7F)
      result += fmt::format("\\x{:02x}", c);
    else
      result += static_cast<char>(c);
  return result;
}

} // namespace npuvae::meta
