#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace npuvae {

struct FreeBlock {
  void operator()(std::byte *block) const;
};
using Block = std::unique_ptr<std::byte[], FreeBlock>;

/// Aligned memory, on huge pages where the system offers them. Null if there is not so much.
Block allocateOnHugePages(int64_t bytes);

} // namespace npuvae
