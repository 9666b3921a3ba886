#include "compiler/schedule/script_cycles.h"

#include "npu_kernels/host/kernel_cycles.h"

#include <algorithm>

namespace npuvae::schedule {
namespace {

using namespace core;

/// Steps are known only by their class, and the commonest kernel of each class stands for it.
double stepCycles(const Steps &steps) {
  static const double cheap = callCycles<Opcode::Affine>(kAnyBuffer, kAnyBuffer);
  static const double exponential = callCycles<Opcode::Silu>(kAnyBuffer);
  static const double addend = kSlotCycles + callCycles<Opcode::AddPiece>(kAnyBuffer, kAnyBuffer);
  return cheap * static_cast<double>(steps.cheapSteps) +
         exponential * static_cast<double>(steps.exponentials) +
         addend * static_cast<double>(steps.addends);
}

/// Everything after the steps, up to giving the result's slot.
double finishCycles(const Sweep &sweep) {
  static const double moments =
      callCycles<Opcode::GatherMoments>(kAnyBuffer, kAnyBuffer, kAllPixels);
  double cycles = sweep.store ? kSlotCycles : 0;
  if (sweep.gathersMoments || sweep.encodes())
    cycles += cyclesToInterpret(Opcode::Visible);
  if (sweep.gathersMoments)
    cycles += moments;
  if (sweep.encodes())
    cycles += encodeCycles(sweep.store == Format::Bfp16 ? Packing::Plain : Packing::Transposed);
  // Only the planes of low parts need this, but the other cores wait for them.
  if (sweep.encodes() && sweep.parts != Parts::Whole)
    cycles += dropBlocksCycles(Packing::Plain);
  return cycles;
}

} // namespace

double callCycles(Opcode kernel, std::span<const int32_t> operands) {
  static thread_local KernelCycles kernels(timing::kTunedGemmTeraflops);
  Step call{{kernel, static_cast<uint8_t>(sizeof(StepHeader) + operands.size_bytes())}};
  std::ranges::copy(operands, call.operands);
  return cyclesToInterpret(kernel) + kernels.of(call).cycles;
}

double multiplyCycles(const Tiling &tiling, int64_t taps, int64_t outputs) {
  const auto withRows = [&](int32_t rows) {
    return callCycles<Opcode::Multiply>(kAnyBuffer, kAnyBuffer, kAnyBuffer, rows, tiling.width, 0,
                                        taps, 0, 1, 1, outputs);
  };
  // Counting a call runs it, which is slow for many rows. Each row takes the same time.
  const double first = withRows(1);
  return first + static_cast<double>(tiling.rows - 1) * (withRows(2) - first);
}

double dropBlocksCycles(Packing packing) {
  return callCycles<Opcode::DropBlocks>(kAnyBuffer, packing, kAllPixels, kPlaneChannels);
}

double encodeCycles(Packing packing) {
  return callCycles<Opcode::Encode>(kAnyBuffer, kAnyBuffer, packing, kAllPixels, kPlaneChannels);
}

double chunkCycles(const SweepPlan &plan, Fifo fifo) {
  return timing::kDescriptorCycles +
         static_cast<double>(plan.rings.chunk(fifo)) / timing::kStreamBytesPerCycle;
}

double pieceCycles(const SweepPlan &plan, double sourceCycles, int64_t sourceChunks) {
  const Sweep &sweep = plan.sweep;
  return std::max({kIndexCycles + sourceCycles + stepCycles(sweep.steps) + finishCycles(sweep),
                   chunkCycles(plan, Fifo::Activations) *
                       static_cast<double>(sourceChunks + sweep.steps.addends),
                   chunkCycles(plan, Fifo::Results)});
}

double stagedPieceCycles(const Steps &steps) {
  return kSlotCycles + cyclesToInterpret(Opcode::Visible) + stepCycles(steps) +
         encodeCycles(Packing::Plain);
}

} // namespace npuvae::schedule
