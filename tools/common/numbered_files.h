#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace npuvae::tool {

/// Files whose names differ in a number alone.
class NumberedFiles {
public:
  /// Those of a path whose file name has `%d` or the like of `%04d`, as ffmpeg takes them.
  static std::optional<NumberedFiles> parse(const std::filesystem::path &pattern);

  /// NAME_0.png, NAME_1.png and so on for NAME.png, with as many digits as the last one needs.
  static NumberedFiles after(const std::filesystem::path &path, int64_t count);

  std::filesystem::path operator[](int64_t number) const;

private:
  NumberedFiles(std::string before, size_t digits, std::string after)
      : before_(std::move(before)), digits_(digits), after_(std::move(after)) {}

  std::string before_;
  size_t digits_;
  std::string after_;
};

} // namespace npuvae::tool
