#include "npu_kernels/host/kernel_cycles.h"

#include "device/timing.h"
#include "device/xdna2.h"
#include "npu_kernels/host/host_core.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace npuvae::core {
namespace {

using namespace timing;

/// The one kernel whose work depends on its earlier calls is costed over the first 16 of a job,
/// which are its dearest.
constexpr int kMomentsCalls = 16;

/// The units of a core work side by side, so the busiest sets the pace, though never perfectly.
double cyclesOf(const Work &work) {
  const auto count = [](int64_t operations) { return static_cast<double>(operations); };
  const std::array units = {kLoadCycles * count(work.loads + kLoadsPerSeek * work.seeks),
                            count(work.stores), count(work.moves),
                            count(work.arithmetic + work.products)};
  const double busiest = std::ranges::max(units);
  const double others = std::reduce(units.begin(), units.end()) - busiest;
  const auto [rounds, moves, instructions] = work.unpipelined;
  const double waiting = kLoadLatencyCycles * count(rounds) + kMoveWaitCycles * count(moves) +
                         kArithmeticWaitCycles * count(instructions) +
                         kJumpCycles * count(work.jumps);
  return busiest + kUnpackedShare * others + waiting +
         kStreamOpeningCycles * count(work.streamsOpened) +
         kFloatMultiplyCycles * count(work.floatMultiplies) +
         kReductionCycles * count(work.reductions) + kScalarFloatCycles * count(work.scalarFloats);
}

std::span<const int32_t> operandsOf(const Step &call) {
  const size_t count = (call.header.bytes - sizeof(call.header)) / sizeof(int32_t);
  return {call.operands, std::min<size_t>(count, kMaxOperands)};
}

} // namespace

double cyclesToInterpret(Opcode opcode) {
  switch (opcode) {
  case Opcode::Take:
    return kTakeCycles;
  case Opcode::Give:
  case Opcode::Halt:
    return kGiveCycles;
  case Opcode::Divide:
  case Opcode::Remainder:
    return kKernelStepCycles + kKernelCallCycles + kDivideCycles;
  case Opcode::Visible:
    return kKernelStepCycles + kVisibleCycles;
  default:
    return isKernel(opcode) ? kKernelStepCycles : kArithmeticStepCycles;
  }
}

size_t KernelCycles::SameCall::operator()(const Step &call) const {
  auto hash = static_cast<size_t>(call.header.opcode);
  for (const int32_t operand : operandsOf(call))
    hash = hash * 1'000'003 + operand;
  return hash;
}

bool KernelCycles::SameCall::operator()(const Step &a, const Step &b) const {
  return a.header.opcode == b.header.opcode && std::ranges::equal(operandsOf(a), operandsOf(b));
}

KernelCycles::KernelCycles(double matrixTeraflops)
    : cyclesPerProduct_(cyclesPerProductAt(matrixTeraflops)),
      memory_(device::specOf(device::TileKind::Core).memoryBytes / sizeof(Line)) {}

const KernelCost &KernelCycles::of(const Step &call) {
  const auto found = known_.find(call);
  return (found != known_.end() ? found : known_.emplace(call, measure(call)).first)->second;
}

KernelCost KernelCycles::measure(const Step &call) {
  std::ranges::fill(memory_, Line{});
  HostCore hardware(std::as_writable_bytes(std::span(memory_)), {});
  const HostCore::Scope scope(hardware);
  const int calls = call.header.opcode == Opcode::GatherMoments ? kMomentsCalls : 1;
  for (int index = 0; index < calls; ++index)
    compute(call);
  const Work &work = hardware.work;
  const double atBestRate = cyclesPerProduct_ * static_cast<double>(work.products);
  // `encode` masks, reorders and packs, each in a loop of its own.
  const int starts = call.header.opcode == Opcode::Encode ? 3 : 1;
  return {starts * kKernelCallCycles + kLoadCycles * static_cast<double>(operandsOf(call).size()) +
              std::max(cyclesOf(work), atBestRate) / calls,
          work.products};
}

} // namespace npuvae::core
