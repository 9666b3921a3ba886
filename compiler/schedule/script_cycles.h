// What the things that a script does cost a core, counted as the cycle model counts them. A source
// adds up its Source::coreCycles from these.
#pragma once

#include "compiler/schedule/sweep_plan.h"
#include "device/kernel_table.h"
#include "device/timing.h"

#include <span>

namespace npuvae::schedule {

/// Taking a slot of a ring, and giving it.
constexpr double kSlotCycles = timing::kTakeCycles + timing::kGiveCycles;
/// One round of a loop, one comparison, or working out one address.
constexpr double kIndexCycles = timing::kArithmeticStepCycles;
constexpr double kDivisionCycles =
    timing::kKernelStepCycles + timing::kKernelCallCycles + timing::kDivideCycles;

/// A kernel's time depends only on which of its buffers share a bank. These lie in different ones,
/// and away from the stack.
constexpr int32_t kAnyBuffer = core::kBankBytes;
constexpr int32_t kOtherBuffer = 3 * core::kBankBytes;

/// One call of a kernel, with the step that makes it.
double callCycles(core::Opcode kernel, std::span<const int32_t> operands);

template <core::Opcode Kernel, typename... Operands>
double callCycles(Operands... operands) {
  static_assert(sizeof...(operands) == core::findKernel(Kernel)->operands);
  return callCycles(Kernel, std::array{static_cast<int32_t>(operands)...});
}

/// One call of the matrix kernel for a core's rows of a tile. It sums over `taps` blocks times
/// taps, for `outputs` outputs.
double multiplyCycles(const Tiling &tiling, int64_t taps, int64_t outputs);

/// Encoding a piece whose pixels and channels are all real.
double encodeCycles(core::Packing packing);
/// Finding the low parts of such a piece.
double dropBlocksCycles();

/// The time that one chunk of this ring takes on its stream.
double chunkCycles(const SweepPlan &plan, core::Fifo fifo);

/// One piece from its source to its store, if the source works `sourceCycles` on it and takes
/// `sourceChunks` chunks of activations for it.
double pieceCycles(const SweepPlan &plan, double sourceCycles, int64_t sourceChunks);

/// Taking one piece of a staged term, applying the steps to it and encoding it. `maskedShare` of
/// the tiles reach over the image's edge.
double stagedPieceCycles(const SweepPlan &plan, const Steps &steps, double maskedShare);

} // namespace npuvae::schedule
