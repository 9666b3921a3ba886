#pragma once

#include <cstdint>
#include <filesystem>
#include <span>

namespace npuvae {

/// A file's bytes where the system's cache has them, which saves copying weights. Cutting the file
/// short while this lives ends the process.
class MappedFile {
public:
  explicit MappedFile(const std::filesystem::path &path);
  /// Throws unless the file holds all of the range.
  MappedFile(const std::filesystem::path &path, int64_t offset, int64_t size);
  MappedFile(const MappedFile &) = delete;
  MappedFile &operator=(const MappedFile &) = delete;
  ~MappedFile();

  std::span<const std::byte> bytes() const { return bytes_; }

private:
  /// From the start of the first page.
  std::span<std::byte> mapping_;
  std::span<const std::byte> bytes_;
};

} // namespace npuvae
