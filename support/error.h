#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace npuvae {

/// A failure whose message is written for the user: it names the cause and, if any, the remedy.
class Error : public std::runtime_error {
public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args &&...args)
      : std::runtime_error(withZerosSpelledOut(fmt::format(format, std::forward<Args>(args)...))) {}

private:
  /// A name may hold a zero byte, at which what() would end.
  static std::string withZerosSpelledOut(std::string_view message) {
    std::string text;
    for (const char byte : message)
      text += byte == '\0' ? std::string_view("\\x00") : std::string_view(&byte, 1);
    return text;
  }
};

} // namespace npuvae
