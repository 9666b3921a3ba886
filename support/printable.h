#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <string_view>

namespace npuvae {

/// The bytes of the control character that starts the text, or 0: C0, C1, and those that reorder
/// text.
inline size_t leadingControlBytes(std::string_view text) {
  const auto isBetween = [&](std::string_view first, std::string_view last) {
    const std::string_view start = text.substr(0, first.size());
    return start >= first && start <= last;
  };
  if (static_cast<unsigned char>(text[0]) < 0x20 || text[0] == 0x7F)
    return 1;
  if (isBetween("\xC2\x80", "\xC2\x9F"))
    return 2;
  return isBetween("\xE2\x80\xAA", "\xE2\x80\xAE") || isBetween("\xE2\x81\xA6", "\xE2\x81\xA9") ? 3
                                                                                                : 0;
}

/// Spells out control characters, so that a name from a model cannot drive a terminal.
inline std::string printable(std::string_view text) {
  std::string result;
  for (size_t at = 0, controlEnd = 0; at < text.size(); ++at) {
    controlEnd = std::max(controlEnd, at + leadingControlBytes(text.substr(at)));
    if (at < controlEnd)
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[at]));
    else
      result += text[at];
  }
  return result;
}

} // namespace npuvae
