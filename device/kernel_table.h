// The kernels of device/core_abi.h as a table, for the host.
#pragma once

#include "device/core_abi.h"

#include <algorithm>
#include <string_view>

namespace npuvae::core {

struct KernelInfo {
  Opcode opcode;
  std::string_view name;
  size_t operands;
};

inline constexpr KernelInfo kKernels[] = {
#define NPUVAE_KERNEL_INFO(Name, function, operands, sets) {Opcode::Name, #function, operands},
    NPUVAE_CORE_KERNELS(NPUVAE_KERNEL_INFO)
#undef NPUVAE_KERNEL_INFO
};

/// These give null for what is no kernel.
constexpr const KernelInfo *findKernel(Opcode opcode) {
  const auto *found = std::ranges::find(kKernels, opcode, &KernelInfo::opcode);
  return found == std::end(kKernels) ? nullptr : found;
}

constexpr const KernelInfo *findKernel(std::string_view name) {
  const auto *found = std::ranges::find(kKernels, name, &KernelInfo::name);
  return found == std::end(kKernels) ? nullptr : found;
}

} // namespace npuvae::core
