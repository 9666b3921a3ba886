#include "support/mapped_file.h"

#include "support/error.h"
#include "support/file_descriptor.h"
#include "support/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace npuvae {

MappedFile::MappedFile(const std::filesystem::path &path) : MappedFile(path, 0, sizeOfFile(path)) {}

MappedFile::MappedFile(const std::filesystem::path &path, int64_t offset, int64_t size) {
  requireFileRange(path, offset, size);
  if (size == 0)
    return;
  const int64_t before = offset % sysconf(_SC_PAGESIZE);
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  void *first = file.isOpen() ? mmap(nullptr, before + size, PROT_READ, MAP_PRIVATE | MAP_POPULATE,
                                     file.number(), offset - before)
                              : MAP_FAILED;
  if (first == MAP_FAILED)
    throw Error("cannot read {}: {}", path.string(), std::generic_category().message(errno));
  mapping_ = {static_cast<std::byte *>(first), static_cast<size_t>(before + size)};
  bytes_ = mapping_.subspan(before);
}

MappedFile::~MappedFile() {
  if (!mapping_.empty())
    munmap(mapping_.data(), mapping_.size());
}

} // namespace npuvae
