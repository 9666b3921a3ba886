// Stands in front of glibc's allocator, which also serves operator new and shared libraries.
#include "tests/runtime/allocation_meter.h"

#include <atomic>
#include <cerrno>

namespace {

std::atomic<size_t> largest;

size_t noted(size_t bytes) {
  size_t seen = largest;
  while (bytes > seen && !largest.compare_exchange_weak(seen, bytes)) {
  }
  return bytes;
}

} // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-*): these names are glibc's.
extern "C" {

void *__libc_malloc(size_t);
void *__libc_calloc(size_t, size_t);
void *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);

void *malloc(size_t bytes) noexcept {
  return __libc_malloc(noted(bytes));
}

void *calloc(size_t count, size_t bytes) noexcept {
  noted(count * bytes);
  return __libc_calloc(count, bytes);
}

void *realloc(void *block, size_t bytes) noexcept {
  return __libc_realloc(block, noted(bytes));
}

void *aligned_alloc(size_t alignment, size_t bytes) noexcept {
  return __libc_memalign(alignment, noted(bytes));
}

int posix_memalign(void **block, size_t alignment, size_t bytes) noexcept {
  *block = aligned_alloc(alignment, bytes);
  return *block ? 0 : ENOMEM;
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-*)

namespace npuvae::test {

size_t largestAllocationDuring(const std::function<void()> &work) {
  largest = 0;
  work();
  return largest;
}

} // namespace npuvae::test
