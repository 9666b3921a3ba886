#include "compiler/dialect/tile/sweep_sets.h"

#include "compiler/dialect/tile/step_kernels.h"
#include "device/kernel_sets.h"

#include <llvm/ADT/TypeSwitch.h>

namespace npuvae::tile {
namespace {

using core::KernelSets;
using core::Opcode;

constexpr KernelSets setsThatHoldAll(std::initializer_list<Opcode> kernels) {
  KernelSets sets = core::kInEverySet;
  for (const Opcode kernel : kernels)
    sets &= core::setsThatHold(kernel);
  return sets;
}

// Any sweep may call these, so setsThatRun does not look for them.
static_assert(setsThatHoldAll({Opcode::Fill, Opcode::Copy, Opcode::Upsample, Opcode::Visible,
                               Opcode::Mask, Opcode::ToBricks, Opcode::Encode, Opcode::DropBlocks,
                               Opcode::StartSums, Opcode::Multiply, Opcode::Narrow,
                               Opcode::NarrowLow, Opcode::Affine}) == core::kInEverySet);

constexpr KernelSets kSoftmaxSets = setsThatHoldAll(
    {Opcode::AddScores, Opcode::HideScores, Opcode::RaiseReferences, Opcode::Exponentiate,
     Opcode::AddTotals, Opcode::InvertTotals, Opcode::ScalePixels});
constexpr KernelSets kAttendSets = kSoftmaxSets & core::setsThatHold(Opcode::EncodeByBlock);
// So fusion can turn a softmax into attention wherever the softmax could run.
static_assert(kAttendSets == kSoftmaxSets);

constexpr KernelSets kNormalizeSets =
    setsThatHoldAll({Opcode::AddPixelMoments, Opcode::PixelFactors, Opcode::NormalizePixels});

} // namespace

KernelSets setsThatRun(SweepOp sweep) {
  KernelSets sets = sweep.moments() ? core::setsThatHold(Opcode::GatherMoments) : core::kInEverySet;
  sweep.walk([&](mlir::Operation *op) {
    llvm::TypeSwitch<mlir::Operation *>(op)
        .Case<SoftmaxOp, AttendOp>([&](auto) { sets &= kAttendSets; })
        .Case([&](NormalizeOp) { sets &= kNormalizeSets; })
        .Case([&](SpreadOp) { sets &= core::setsThatHold(Opcode::ShiftChannels); })
        .Case([&](BinaryOp step) { sets &= core::setsThatHold(kernelOf(step.function())); })
        .Case([&](PointwiseOp step) {
          for (const KernelCall &call : kernelCallsOf(step.function()))
            sets &= core::setsThatHold(call.kernel);
        });
  });
  return sets;
}

} // namespace npuvae::tile
