// Stands in front of glibc's allocator, which also serves operator new and shared libraries.
#include "tests/runtime/allocation_meter.h"

#include <malloc.h>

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

#ifdef NPUVAE_SANITIZED

#include <sanitizer/allocator_interface.h>

// A sanitizer has an allocator of its own.
[[maybe_unused]] const int kHooked = __sanitizer_install_malloc_and_free_hooks(
    [](const volatile void *, size_t bytes) { noted(bytes); }, [](const volatile void *) {});

#else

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

#endif

namespace npuvae::test {

size_t largestAllocationDuring(const std::function<void()> &work) {
  largest = 0;
  work();
  return largest;
}

size_t heapBytesInUse() {
#ifdef NPUVAE_SANITIZED
  return __sanitizer_get_current_allocated_bytes();
#else
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
#endif
}

} // namespace npuvae::test
