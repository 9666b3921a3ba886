#pragma once

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <string_view>

namespace npuvae::tool {

/// Ignores the path's case. `extension` is lower case, with its dot.
inline bool hasExtension(const std::filesystem::path &path, std::string_view extension) {
  return std::ranges::equal(path.extension().string(), extension, {},
                            [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
}

} // namespace npuvae::tool
