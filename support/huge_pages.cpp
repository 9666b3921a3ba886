#include "support/huge_pages.h"

#include <sys/mman.h>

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

} // namespace npuvae
