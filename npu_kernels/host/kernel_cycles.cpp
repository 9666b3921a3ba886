#include "npu_kernels/host/kernel_cycles.h"

#include "device/timing.h"
#include "device/xdna2.h"
#include "npu_kernels/host/host_core.h"
#include "npu_kernels/host/work_cycles.h"
#include "npu_kernels/kernels.h"
#include "support/integer_math.h"

#include <algorithm>

namespace npuvae::core {
namespace {

using namespace timing;

/// The one kernel whose work depends on its earlier calls is costed over the first 16 of a job,
/// which are its dearest.
constexpr int kMomentsCalls = 16;

/// How likely the matrix kernel is to read its two operands from one bank.
double sharedBankShare(const Step &call) {
  const auto [sums, input, weights, rows, width, rowBytes, blocks, blockBytes, tapRows, tapColumns,
              outputs] = call.operands;
  const auto shareIn = [](int bank, int64_t first, int64_t bytes) {
    const auto clamped = [&](int64_t address) {
      return std::clamp<int64_t>(address - bank * kBankBytes, 0, kBankBytes);
    };
    return static_cast<double>(clamped(first + bytes) - clamped(first)) /
           static_cast<double>(bytes);
  };
  const int64_t inputBytes = (blocks - 1) * blockBytes + (rows + tapRows - 2) * rowBytes +
                             (width + tapColumns - 1) * kBlockBytes;
  const int64_t weightBytes =
      blocks * tapRows * tapColumns * roundUp(outputs, kPlaneChannels) * kBlockBytes;
  double share = 0;
  for (int bank = 0; bank < kBanks; ++bank)
    share += shareIn(bank, input, inputBytes) * shareIn(bank, weights, weightBytes);
  return share;
}

/// The loops of a kernel that lie in functions of their own, each of which is one more call.
int callsIn(Opcode kernel) {
  return kernel == Opcode::Encode ? 3 : 1;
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

KernelCycles::KernelCycles(const Assumptions &assumptions)
    : assumptions_(assumptions),
      memory_(device::specOf(device::TileKind::Core).memoryBytes / sizeof(Line)) {}

const KernelCost &KernelCycles::of(const Step &call) {
  const auto found = known_.find(call);
  return (found != known_.end() ? found : known_.emplace(call, measure(call)).first)->second;
}

KernelCost KernelCycles::measure(const Step &call) {
  std::ranges::fill(memory_, Line{});
  HostCore hardware(std::as_writable_bytes(std::span(memory_)), {});
  const HostCore::Scope scope(hardware);
  std::vector<Loop> loops;
  hardware.loops = &loops;
  // A softmax's first scores meet the lowest references. Later ones are taken to raise none.
  if (call.header.opcode == Opcode::RaiseReferences && call.operands[3] == 0)
    kernels::fill(call.operands[0], sizeof(SoftmaxState::references), kLowestScore);
  hardware.work = {};
  loops.clear();

  const int calls = call.header.opcode == Opcode::GatherMoments ? kMomentsCalls : 1;
  for (int index = 0; index < calls; ++index)
    compute(call);
  double cycles = cyclesOf(hardware.work);
  int64_t products = hardware.work.products;
  for (const Loop &loop : loops) {
    cycles += cyclesOf(loop, assumptions_);
    products += loop.work.products;
  }
  cycles = std::max(cycles, cyclesPerProductAt(assumptions_.matrixTeraflops) *
                                static_cast<double>(products));
  if (call.header.opcode == Opcode::Multiply)
    cycles /= 1 - kMatrixStallShare * sharedBankShare(call);
  return {callsIn(call.header.opcode) * kKernelCallCycles +
              kLoadCycles * static_cast<double>(operandsOf(call).size()) + cycles / calls,
          products};
}

} // namespace npuvae::core
