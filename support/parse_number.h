#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace npuvae {

/// Nothing unless all of the text is one number that the type can hold.
template <typename Number>
std::optional<Number> parseNumber(std::string_view text) {
  Number number{};
  const char *end = text.data() + text.size();
  const std::from_chars_result parsed = std::from_chars(text.data(), end, number);
  return parsed.ec == std::errc() && parsed.ptr == end ? std::optional(number) : std::nullopt;
}

} // namespace npuvae
