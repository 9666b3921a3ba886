#include "device/kernel_sets.h"

#include "support/error.h"

#include <algorithm>

namespace npuvae::core {
namespace {

struct NamedKernel {
  Opcode opcode;
  const char *name;
};

constexpr NamedKernel kNamedKernels[] = {
#define NPUVAE_NAMED_KERNEL(Name, function, operands, sets) {Opcode::Name, #function},
    NPUVAE_CORE_KERNELS(NPUVAE_NAMED_KERNEL)
#undef NPUVAE_NAMED_KERNEL
};

} // namespace

KernelSet kernelSetNamed(std::string_view name) {
  for (const KernelSet set : kKernelSets)
    if (nameOf(set) == name)
      return set;
  throw Error("there is no kernel set \"{:.40}\"", name);
}

void requireKernel(KernelSet set, Opcode opcode) {
  if ((setsThatHold(opcode) & only(set)) == 0)
    throw Error("missing kernel: the script calls {}, which the run's kernel set, {}, lacks",
                std::ranges::find(kNamedKernels, opcode, &NamedKernel::opcode)->name, nameOf(set));
}

} // namespace npuvae::core
