#include "support/files.h"

#include "support/environment.h"
#include "support/error.h"
#include "support/huge_pages.h"
#include "support/interruptions.h"
#include "support/write_protection.h"

#include <libdeflate.h>

#include <cerrno>
#include <fstream>
#include <random>

namespace npuvae {
namespace fs = std::filesystem;
namespace {

std::string lastSystemError() {
  return std::generic_category().message(errno);
}

/// Faulting in small pages takes longer than reading weights into them.
Bytes makeBytes(size_t size) {
  Bytes bytes;
  bytes.reserve(size);
  preferHugePages({bytes.data(), size});
  bytes.resize(size);
  return bytes;
}

} // namespace

fs::path resolveDestination(const fs::path &path) {
  if (path.empty())
    throw Error("the place to write to has an empty name");
  // The first pass takes "absent/.." away, which may bring a link within reach.
  const fs::path resolved = fs::weakly_canonical(fs::weakly_canonical(fs::absolute(path)));
  fs::path place = resolved.has_filename() ? resolved : resolved.parent_path();
  // Its target may be on a disk that is not mounted, so it is neither made nor replaced.
  if (fs::is_symlink(place))
    throw Error("{} is a link to {}, which does not exist; remove the link, or name its target",
                path.string(), fs::read_symlink(place).string());
  return place;
}

fs::path userCacheFolder() {
  for (const auto &[variable, rest] :
       {std::pair{"XDG_CACHE_HOME", "npuvae"}, {"HOME", ".cache/npuvae"}})
    if (const auto value = environmentValue(variable))
      return fs::path(*value) / rest;
  return {};
}

std::string checksum(std::span<const std::byte> bytes) {
  return checksumOfPieces({bytes});
}

std::string checksumOfPieces(const BytePieces &pieces) {
  uint32_t crc = 0;
  for (const std::span<const std::byte> piece : pieces)
    if (!piece.empty()) // A null pointer would start the sum anew.
      crc = libdeflate_crc32(crc, piece.data(), piece.size());
  return fmt::format("{:08x}", crc);
}

std::string checksumOfFile(const fs::path &path) {
  std::ifstream file(path, std::ios::binary);
  std::vector<char> chunk(128 << 10);
  uint32_t crc = 0;
  for (int64_t left = sizeOfFile(path); left > 0; left -= file.gcount()) {
    if (!file.read(chunk.data(), std::min(left, std::ssize(chunk))))
      throw Error("cannot read {}: {}", path.string(), lastSystemError());
    crc = libdeflate_crc32(crc, chunk.data(), file.gcount());
  }
  return fmt::format("{:08x}", crc);
}

int64_t sizeOfFile(const fs::path &path) {
  std::error_code failure;
  const auto size = fs::file_size(path, failure);
  if (failure)
    throw Error("cannot read {}: {}", path.string(), failure.message());
  return static_cast<int64_t>(size);
}

void requireFileRange(const fs::path &path, int64_t offset, int64_t size) {
  const int64_t fileSize = sizeOfFile(path);
  if (offset > fileSize || size > fileSize - offset)
    throw Error("{} has {} bytes, too few for {} bytes at offset {}", path.string(), fileSize, size,
                offset);
}

Bytes readFile(const fs::path &path) {
  return readFileRange(path, 0, sizeOfFile(path));
}

Bytes readFileRange(const fs::path &path, int64_t offset, int64_t size) {
  requireFileRange(path, offset, size);
  Bytes bytes = makeBytes(size);
  std::ifstream file(path, std::ios::binary);
  if (!file.seekg(offset).read(reinterpret_cast<char *>(bytes.data()), size))
    throw Error("cannot read {}: {}", path.string(), lastSystemError());
  return bytes;
}

void writeFile(const fs::path &path, std::span<const std::byte> bytes) {
  writePieces(path, {bytes});
}

void writePieces(const fs::path &path, const BytePieces &pieces) {
  std::error_code failure;
  fs::create_directories(fs::absolute(path).parent_path(), failure);
  if (failure)
    throw Error("cannot make the folder {}: {}", path.parent_path().string(), failure.message());
  std::ofstream file(path, std::ios::binary);
  for (const std::span<const std::byte> piece : pieces)
    file << asText(piece);
  file.close();
  if (!file)
    throw Error("cannot write {}: {}", path.string(), lastSystemError());
}

void replaceFile(const fs::path &path, std::span<const std::byte> bytes) {
  if (fs::exists(path) && !fs::is_regular_file(path)) {
    writeFile(path, bytes);
    return;
  }
  Staging staging(path);
  writeFile(staging.path(), bytes);
  staging.commit();
}

Staging::Staging(const fs::path &destination)
    : destination_(resolveDestination(destination)),
      path_(fmt::format("{}.partial-{:08x}", destination_.string(), std::random_device()())) {
  delayInterruptions();
}

Staging::~Staging() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
  resumeInterruptions();
}

void Staging::commit() {
  if (fs::is_directory(destination_))
    throw Error("cannot write {}: it is a folder", destination_.string());
  refuseWriteProtected(destination_);
  // Not every file system has permissions, and there may be nothing to replace.
  std::error_code ignored;
  if (const auto previous = fs::status(destination_, ignored); fs::exists(previous))
    fs::permissions(path_, previous.permissions(), ignored);
  fs::rename(path_, destination_);
}

} // namespace npuvae
