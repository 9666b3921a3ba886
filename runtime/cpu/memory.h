#pragma once

#include "runtime/cpu/plan.h"
#include "support/huge_pages.h"
#include "support/memory_plan.h"

namespace npuvae::cpu {

/// What a stage reads or writes, once for each use. It may leave out constants.
std::vector<BufferId> buffersOf(const Stage &stage);

/// Of each buffer by itself, in stages.
std::vector<Lifetime> lifetimesOf(const Plan &plan);

MemoryPlan layOutMemory(const Plan &plan);

/// Throws an Error if there is not so much.
Block allocateBlock(int64_t bytes);

} // namespace npuvae::cpu
