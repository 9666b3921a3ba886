// Reading files, and writing them so that a failure leaves what was there before.
#pragma once

#include "support/bytes.h"

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

namespace npuvae {

/// What writing to `path` would replace: absolute, with links followed and no final slash.
std::filesystem::path resolveDestination(const std::filesystem::path &path);

/// npuvae's folder in the user's cache, by the XDG convention. Empty without a home.
std::filesystem::path userCacheFolder();

/// zlib's CRC-32, as eight hexadecimal digits.
std::string checksum(std::span<const std::byte> bytes);
std::string checksumOfPieces(const BytePieces &pieces);
/// The same of a file's bytes, which it never holds all at once.
std::string checksumOfFile(const std::filesystem::path &path);

int64_t sizeOfFile(const std::filesystem::path &path);

/// Throws unless the file holds all of the range.
void requireFileRange(const std::filesystem::path &path, int64_t offset, int64_t size);

Bytes readFile(const std::filesystem::path &path);
Bytes readFileRange(const std::filesystem::path &path, int64_t offset, int64_t size);

/// Writes in place, making the folders above the file.
void writeFile(const std::filesystem::path &path, std::span<const std::byte> bytes);
void writePieces(const std::filesystem::path &path, const BytePieces &pieces);

/// Writes beside `path` and renames. A device or pipe is written to directly.
void replaceFile(const std::filesystem::path &path, std::span<const std::byte> bytes);

/// A temporary name beside a file or folder. Whatever is left under it is removed at the end.
class Staging {
public:
  explicit Staging(const std::filesystem::path &destination);
  Staging(const Staging &) = delete;
  Staging &operator=(const Staging &) = delete;
  ~Staging();

  const std::filesystem::path &path() const { return path_; }

  /// Puts the file that was written under path() in the destination's place.
  void commit();

private:
  std::filesystem::path destination_;
  std::filesystem::path path_;
};

} // namespace npuvae
