#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace npuvae {

/// The lines of a UTF-8 file, gzipped or not, without a byte-order mark or white space at their
/// ends.
std::vector<std::string> readLines(const std::filesystem::path &path);

/// Whether a line is neither empty nor a comment, which starts with #.
inline bool hasContent(std::string_view line) {
  return !line.empty() && line.front() != '#';
}

/// The parts between any of the separators. None is empty.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

/// Throws, naming `role`, unless all of the text is a whole number from 0 up.
int64_t parseCount(std::string_view role, std::string_view text);

} // namespace npuvae
