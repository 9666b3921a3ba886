#include "compiler/schedule/script_cycles.h"

#include "npu_kernels/host/kernel_cycles.h"

#include <algorithm>

namespace npuvae::schedule {
namespace {

using namespace core;

/// Steps are known only by their class, and the commonest kernel of each class stands for it.
double stepCycles(const Steps &steps) {
  static const double cheap = callCycles<Opcode::Affine>(kAnyBuffer, kOtherBuffer);
  static const double exponential = callCycles<Opcode::Silu>(kAnyBuffer, kOtherBuffer);
  static const double addend = kSlotCycles + callCycles<Opcode::AddPiece>(kAnyBuffer, kOtherBuffer);
  return cheap * static_cast<double>(steps.cheapSteps) +
         exponential * static_cast<double>(steps.exponentials) +
         addend * static_cast<double>(steps.addends);
}

/// Finding a piece's hidden pixels, and visiting so many.
double maskCycles(int64_t hidden = 0) {
  const auto visible = static_cast<int32_t>(hidden < kPiecePixels ? ~0U << hidden : 0);
  return cyclesToInterpret(Opcode::Visible) +
         callCycles<Opcode::Mask>(kAnyBuffer, visible, kPlaneChannels);
}

/// In an average piece.
int64_t pixelsBeyondEdges(const SweepPlan &plan) {
  const auto [pixels, width, channels] = plan.sweep.extent;
  const int64_t covered =
      plan.tilesDown * plan.tiling.tileRows() * plan.tilesAcross * plan.tiling.width;
  const int64_t average = ceilDiv((covered - pixels) * kPiecePixels, covered);
  // Columns that share weights wait for the slowest, which is often one at the right edge.
  const int64_t beyondRight = plan.tilesAcross * plan.tiling.width - width - plan.sweep.border;
  return std::max(average,
                  plan.weightChunks > 0 ? beyondRight * kPiecePixels / plan.tiling.width : 0);
}

/// The pixels that `mask` visits in a piece of the result. A missing channel makes it visit all.
int64_t hiddenPixels(const SweepPlan &plan) {
  return plan.sweep.encodes() && plan.sweep.extent.channels < kPlaneChannels
             ? kPiecePixels
             : pixelsBeyondEdges(plan);
}

/// Everything after the steps, up to giving the result's slot.
double finishCycles(const SweepPlan &plan) {
  static const double moments =
      callCycles<Opcode::GatherMoments>(kFirstBufferAddress, kAnyBuffer, kAllPixels);
  const Sweep &sweep = plan.sweep;
  double cycles = sweep.store ? kSlotCycles : 0;
  if (const int64_t hidden = hiddenPixels(plan);
      hidden > 0 && (sweep.gathersMoments || sweep.encodes()))
    cycles += 2 * kIndexCycles + maskCycles(hidden);
  if (sweep.gathersMoments)
    cycles += moments;
  if (sweep.encodes())
    cycles += encodeCycles(sweep.store == Format::Bfp16 ? Packing::Plain : Packing::Transposed);
  // Only the planes of low parts need this, but the other cores wait for them.
  if (sweep.encodes() && sweep.parts != Parts::Whole)
    cycles += dropBlocksCycles();
  return cycles;
}

} // namespace

double callCycles(Opcode kernel, std::span<const int32_t> operands) {
  static thread_local KernelCycles kernels(timing::Assumptions{});
  Step call{{kernel, static_cast<uint8_t>(sizeof(StepHeader) + operands.size_bytes())}};
  std::ranges::copy(operands, call.operands);
  return cyclesToInterpret(kernel) + kernels.of(call).cycles;
}

double multiplyCycles(const Tiling &tiling, int64_t taps, int64_t outputs) {
  const auto withRows = [&](int32_t rows) {
    return callCycles<Opcode::Multiply>(kAnyBuffer, kOtherBuffer, kFirstBufferAddress, rows,
                                        tiling.width, 0, taps, 0, 1, 1, outputs);
  };
  // Counting a call runs it, which is slow for many rows. Each row takes the same time.
  const double first = withRows(1);
  return first + static_cast<double>(tiling.rows - 1) * (withRows(2) - first);
}

double dropBlocksCycles() {
  return callCycles<Opcode::DropBlocks>(kAnyBuffer, Packing::Plain);
}

double encodeCycles(Packing packing) {
  return callCycles<Opcode::Encode>(kOtherBuffer, kAnyBuffer, packing, 0);
}

double chunkCycles(const SweepPlan &plan, Fifo fifo) {
  return timing::kDescriptorCycles +
         static_cast<double>(plan.rings.chunk(fifo)) / timing::kStreamBytesPerCycle;
}

double pieceCycles(const SweepPlan &plan, double sourceCycles, int64_t sourceChunks) {
  const Sweep &sweep = plan.sweep;
  return std::max({kIndexCycles + sourceCycles + stepCycles(sweep.steps) + finishCycles(plan),
                   chunkCycles(plan, Fifo::Activations) *
                       static_cast<double>(sourceChunks + sweep.steps.addends),
                   chunkCycles(plan, Fifo::Results)});
}

double stagedPieceCycles(const SweepPlan &plan, const Steps &steps, double maskedShare) {
  return kSlotCycles + stepCycles(steps) + kIndexCycles +
         maskedShare * (kIndexCycles + maskCycles(pixelsBeyondEdges(plan))) +
         encodeCycles(Packing::Plain);
}

} // namespace npuvae::schedule
