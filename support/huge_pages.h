#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace npuvae {

struct FreeBlock {
  void operator()(std::byte *block) const;
};
using Block = std::unique_ptr<std::byte[], FreeBlock>;

/// Aligned memory, on huge pages where the system offers them. Null if there is not so much.
Block allocateOnHugePages(int64_t bytes);

/// Asks for huge pages under memory that is allocated, but not yet touched.
void preferHugePages(std::span<std::byte> bytes);

/// Gives the whole pages among these bytes of a block back to the system. Their values are lost.
void discardPages(std::span<std::byte> bytes);

/// For a short-lived program that makes and drops many large arrays, where faulting in fresh pages
/// would take most of the time. From now on, freed memory is kept and used again.
void keepFreedMemory();

/// The same, and the heap lies on huge pages from now on.
void keepHeapOnHugePages();

} // namespace npuvae
