#pragma once

#include "runtime/cpu/plan.h"

#include <memory>

namespace npuvae::cpu {

/// Where a plan's buffers lie in one block. Those that are never live together share space.
struct MemoryLayout {
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
};

MemoryLayout layOutMemory(const Plan &plan);

struct FreeBlock {
  void operator()(std::byte *block) const;
};
using Block = std::unique_ptr<std::byte[], FreeBlock>;

/// Aligned memory, on huge pages where the system offers them.
Block allocateBlock(int64_t bytes);

} // namespace npuvae::cpu
