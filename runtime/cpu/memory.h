#pragma once

#include "runtime/cpu/plan.h"
#include "support/memory_plan.h"

#include <memory>

namespace npuvae::cpu {

MemoryPlan layOutMemory(const Plan &plan);

struct FreeBlock {
  void operator()(std::byte *block) const;
};
using Block = std::unique_ptr<std::byte[], FreeBlock>;

/// Aligned memory, on huge pages where the system offers them.
Block allocateBlock(int64_t bytes);

} // namespace npuvae::cpu
