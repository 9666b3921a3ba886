#pragma once

#include <span>
#include <string>

namespace npuvae::tool {

/// `--precise=NODE` for each node, quoted so that a shell takes the names as they are.
inline std::string preciseOptions(std::span<const std::string> nodes) {
  std::string text;
  for (const std::string &node : nodes) {
    text += text.empty() ? "--precise='" : " --precise='";
    for (const char character : node)
      text += character == '\'' ? R"('\'')" : std::string(1, character);
    text += '\'';
  }
  return text;
}

} // namespace npuvae::tool
