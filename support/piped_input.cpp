#include "support/piped_input.h"

#include "support/error.h"

#include <cerrno>
#include <fstream>

namespace npuvae {

Bytes readFileOrPipe(const std::filesystem::path &path) {
  if (std::error_code reportedByReading; !is_fifo(path, reportedByReading))
    return readFile(path);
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

} // namespace npuvae
