#pragma once

#include <charconv>
#include <memory>
#include <optional>
#include <string_view>

namespace npuvae {

/// Nothing unless all of the text is one number that the type can hold.
template <typename Number>
std::optional<Number> parseNumber(std::string_view text) {
  Number number{};
  const char *first = std::to_address(text.begin()), *end = std::to_address(text.end());
  const std::from_chars_result parsed = std::from_chars(first, end, number);
  return parsed.ec == std::errc() && parsed.ptr == end ? std::optional(number) : std::nullopt;
}

} // namespace npuvae
