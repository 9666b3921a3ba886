// Lets stages write their results over tensors that nothing reads after them.
#pragma once

#include "runtime/cpu/plan.h"

namespace npuvae::cpu {

void overwriteDeadTensors(Plan &plan);

/// The source of a stage that makes each row from that row alone, or null. Its tasks are equal
/// stretches of rows, in order, and each reads all of them before it writes.
const Matrix *rowwiseSource(const Stage &stage);

/// The end of the tasks from `first` on that may run together. Where narrower rows are written over
/// the source, those are the tasks that write only where earlier ones have read.
int64_t endOfWave(const Plan &plan, const Stage &stage, int64_t first, int64_t tasks);

} // namespace npuvae::cpu
