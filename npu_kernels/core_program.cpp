#include "npu_kernels/core_program.h"

#include "npu_kernels/kernels.h"

#include <aie_api/aie.hpp>
#include <core_platform.h>

#include <iterator>
#include <type_traits>
#include <utility>

namespace npuvae::core {
namespace {

/// Every computation is given a step's first four operands in registers. Loading them in each
/// kernel would cost code for the loads and for the wait after them. A kernel with more loads the
/// rest.
using Computation = int32_t(int32_t a, int32_t b, int32_t c, int32_t d, const Step &step);

template <auto Kernel, size_t... Index>
[[gnu::flatten]] int32_t withOperands(int32_t a, int32_t b, int32_t c, int32_t d,
                                      const Step &step) {
  const int32_t given[] = {a, b, c, d};
  if constexpr (std::is_void_v<decltype(Kernel(step.operands[Index]...))>) {
    Kernel((Index < std::size(given) ? given : step.operands)[Index]...);
    return 0;
  } else {
    return Kernel((Index < std::size(given) ? given : step.operands)[Index]...);
  }
}

template <auto Kernel, size_t... Index>
constexpr auto entryOf(std::index_sequence<Index...>) {
  return &withOperands<Kernel, Index...>;
}

/// `%` would link a second library routine.
int32_t divide(int32_t dividend, int32_t divisor, int32_t, int32_t, const Step &step) {
  platform::require(divisor != 0, "the script divides by zero");
  const uint32_t quotient = static_cast<uint32_t>(dividend) / static_cast<uint32_t>(divisor);
  return step.header.opcode == Opcode::Divide ? quotient : dividend - quotient * divisor;
}

/// For each opcode from Divide on. A kernel that is not here is not linked, and the others keep
/// their numbers.
constexpr Computation *kComputations[] = {
#define NPUVAE_KERNEL_ENTRY(Name, function, count, sets)                                           \
  ((sets) & platform::kLinkedSets) != 0                                                            \
      ? entryOf<kernels::function>(std::make_index_sequence<(count)>())                            \
      : nullptr,
    divide, divide, NPUVAE_CORE_KERNELS(NPUVAE_KERNEL_ENTRY)
#undef NPUVAE_KERNEL_ENTRY
};

Fifo fifoNumbered(int32_t number) {
  platform::require(number >= 0 && number < kFifos, "the script names an unknown ring");
  return static_cast<Fifo>(number);
}

} // namespace

int32_t compute(const Step &step) {
  const auto index = static_cast<size_t>(step.header.opcode) - static_cast<size_t>(Opcode::Divide);
  platform::require(index < std::extent_v<decltype(kComputations)>,
                    "the script has an unknown opcode");
  return kComputations[index](step.operands[0], step.operands[1], step.operands[2],
                              step.operands[3], step);
}

bool CoreProgram::startScript() {
  if (!platform::acquire(kScriptLock, kScriptReady))
    return false;
  // The mode after reset is floor, which biases every sum.
  aie::set_rounding(aie::rounding_mode::conv_even);
  next_ = kFirstStepAddress;
#pragma GCC unroll 3
  for (int32_t &slot : nextSlots_)
    slot = 0;
  return true;
}

bool CoreProgram::take(Fifo fifo, int32_t &address) {
  const auto [first, slotBytes, slots] =
      platform::objectAt<ScriptHeader>(kScriptAddress).rings[static_cast<int>(fifo)];
  const int32_t slot = nextSlots_[static_cast<int>(fifo)];
  if (!platform::acquire(coreLock(fifo), 1))
    return false;
  nextSlots_[static_cast<int>(fifo)] = slot + 1 == slots ? 0 : slot + 1;
  address = first + slot * slotBytes;
  return true;
}

const Step &CoreProgram::peek() const {
  return platform::objectAt<Step>(next_);
}

void CoreProgram::runForever() {
  startScript();
  for (;;)
    execute();
}

// A load takes 7 cycles and a branch 6, so the loads come first and the branches are few.
bool CoreProgram::execute() {
  const Step &step = peek();
  const Opcode opcode = step.header.opcode;
  const int32_t a = step.operands[0];
  const int32_t b = step.operands[1];
  const int32_t c = step.operands[2];
  const int32_t d = step.operands[3];
  const auto use = [&](int index) { return &platform::objectAt<int32_t>(step.header.uses[index]); };
  int32_t *const uses[kMaxUses] = {use(0), use(1), use(2)};
  const auto yield = [&](int32_t result) { *uses[0] = *uses[1] = *uses[2] = result; };
  const int32_t following = next_ + step.header.bytes;

  if (opcode > Opcode::MultiplyAdd) {
    yield(compute(step));
    next_ = following;
  } else if (opcode > Opcode::Take) {
    const bool repeats = opcode == Opcode::Repeat;
    const bool jumps = repeats ? a + 1 < c : opcode != Opcode::MultiplyAdd && a >= c;
    const int32_t counter = jumps ? a + 1 : 0;
    yield(repeats ? counter : a * b + c + d);
    next_ = jumps ? b : following;
  } else if (opcode == Opcode::Take) {
    int32_t address = 0;
    if (!take(fifoNumbered(a), address))
      return false;
    yield(address + b);
    next_ = following;
  } else {
    const bool halts = opcode == Opcode::Halt;
    static_assert(kScriptDone == 1);
    platform::release(halts ? kScriptLock : dmaLock(fifoNumbered(a)), 1);
    next_ = halts ? kNoScript : following;
    if (halts)
      startScript();
  }
  return true;
}

} // namespace npuvae::core
