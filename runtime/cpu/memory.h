#pragma once

#include "runtime/cpu/plan.h"
#include "support/huge_pages.h"
#include "support/memory_plan.h"

namespace npuvae::cpu {

/// What a stage reads or writes, once for each use. It may leave out constants. A preparation gives
/// its constant and then its result.
std::vector<BufferId> buffersOf(const Stage &stage);

/// For each buffer, whether every decode reads it and none writes it.
std::vector<bool> findWeights(const Plan &plan);

/// Of each buffer by itself, in stages.
std::vector<Lifetime> lifetimesOf(const Plan &plan);

/// Gives the buffers' offsets, and then those of `others`.
MemoryPlan layOutMemory(const Plan &plan, std::span<const Lifetime> others = {});

/// Throws an Error if there is not so much.
Block allocateBlock(int64_t bytes);

} // namespace npuvae::cpu
