#include "tools/common/numbered_files.h"

#include <fmt/format.h>

namespace npuvae::tool {

std::optional<NumberedFiles> NumberedFiles::parse(const std::filesystem::path &pattern) {
  const std::string name = pattern.filename();
  for (size_t digits = 0; digits <= 9; ++digits) {
    const std::string field = digits == 0 ? "%d" : fmt::format("%0{}d", digits);
    if (const size_t at = name.find(field); at != std::string::npos)
      return NumberedFiles(pattern.parent_path() / name.substr(0, at), digits,
                           name.substr(at + field.size()));
  }
  return std::nullopt;
}

NumberedFiles NumberedFiles::after(const std::filesystem::path &path, int64_t count) {
  return {path.parent_path() / (path.stem().string() + '_'), std::to_string(count - 1).size(),
          path.extension()};
}

std::filesystem::path NumberedFiles::operator[](int64_t number) const {
  return fmt::format("{}{:0{}}{}", before_, number, std::max<size_t>(digits_, 1), after_);
}

} // namespace npuvae::tool
