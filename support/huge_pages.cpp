#include "support/huge_pages.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <new>

namespace npuvae {
namespace {

constexpr std::align_val_t kHugePage{2 << 20};

void adviseWholePages(std::span<std::byte> bytes, size_t page, int advice) {
  void *first = bytes.data();
  if (size_t rest = bytes.size(); std::align(page, page, first, rest))
    madvise(first, rest / page * page, advice);
}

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

void preferHugePages(std::span<std::byte> bytes) {
  adviseWholePages(bytes, static_cast<size_t>(kHugePage), MADV_HUGEPAGE);
}

void discardPages(std::span<std::byte> bytes) {
  adviseWholePages(bytes, sysconf(_SC_PAGESIZE), MADV_DONTNEED);
}

void keepFreedMemory() {
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
}

void keepHeapOnHugePages() {
#ifndef NPUVAE_SANITIZED // A sanitizer has a heap of its own.
  keepFreedMemory();
  // This grows the heap without touching it, and the advice outlasts the block.
  constexpr int64_t kAdvisedBytes = int64_t{1} << 30;
  allocateOnHugePages(kAdvisedBytes);
#endif
}

} // namespace npuvae
