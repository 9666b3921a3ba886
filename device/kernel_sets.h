// The kernel sets of device/core_abi.h, for the host.
#pragma once

#include "device/core_abi.h"

#include <array>
#include <bit>
#include <string_view>

namespace npuvae::core {

inline constexpr auto kKernelSets = [] {
  std::array<KernelSet, std::size(kKernelSetNames)> sets{};
  for (size_t index = 0; index < sets.size(); ++index)
    sets[index] = static_cast<KernelSet>(index);
  return sets;
}();
static_assert(kInEverySet == (1U << kKernelSets.size()) - 1);

constexpr std::string_view nameOf(KernelSet set) {
  return kKernelSetNames[static_cast<size_t>(set)];
}

/// Throws if there is none.
KernelSet kernelSetNamed(std::string_view name);

/// A step that is no kernel runs on every set.
constexpr KernelSets setsThatHold(Opcode opcode) {
#define NPUVAE_KERNEL_SETS(Name, function, operands, sets)                                         \
  if (opcode == Opcode::Name)                                                                      \
    return sets;
  NPUVAE_CORE_KERNELS(NPUVAE_KERNEL_SETS)
#undef NPUVAE_KERNEL_SETS
  return kInEverySet;
}

/// There must be one.
constexpr KernelSet firstOf(KernelSets sets) {
  return static_cast<KernelSet>(std::countr_zero(sets));
}

/// Throws, with the names of both, if the step is a kernel that the set lacks.
void requireKernel(KernelSet set, Opcode opcode);

} // namespace npuvae::core
