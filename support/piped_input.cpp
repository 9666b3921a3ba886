#include "support/piped_input.h"

#include "support/error.h"
#include "support/foreign_files.h"

#include <cerrno>
#include <fstream>

namespace npuvae {
namespace {

Bytes readPipe(const std::filesystem::path &path) {
  constexpr size_t kMostBytes = 1 << 30;
  std::ifstream pipe(path, std::ios::binary);
  Bytes bytes, chunk(64 << 10);
  while (pipe) {
    const size_t count =
        pipe.read(reinterpret_cast<char *>(chunk.data()), std::ssize(chunk)).gcount();
    if (bytes.size() + count > kMostBytes)
      throw Error("{} is a pipe, and brings more than 1 GiB; save it as a file", path.string());
    bytes.insert(bytes.end(), chunk.begin(), chunk.begin() + count);
  }
  if (!pipe.eof())
    throw Error("cannot read {}: {}", path.string(), std::generic_category().message(errno));
  return bytes;
}

} // namespace

Bytes readFileOrPipe(const std::filesystem::path &path) {
  std::error_code reportedByReading;
  Bytes bytes = is_fifo(path, reportedByReading) ? readPipe(path) : readFile(path);
  refuseLfsPointer(path, asText(bytes));
  return bytes;
}

} // namespace npuvae
