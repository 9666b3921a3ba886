#include "support/huge_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <new>

namespace npuvae {
namespace {

constexpr std::align_val_t kHugePage{2 << 20};

} // namespace

void FreeBlock::operator()(std::byte *block) const {
  ::operator delete(block, kHugePage);
}

Block allocateOnHugePages(int64_t bytes) {
  Block block(static_cast<std::byte *>(::operator new(bytes, kHugePage, std::nothrow)));
  if (block)
    madvise(block.get(), bytes, MADV_HUGEPAGE);
  return block;
}

void discardPages(std::span<std::byte> bytes) {
  const size_t page = sysconf(_SC_PAGESIZE);
  void *first = bytes.data();
  if (size_t rest = bytes.size(); std::align(page, page, first, rest))
    madvise(first, rest / page * page, MADV_DONTNEED);
}

} // namespace npuvae
