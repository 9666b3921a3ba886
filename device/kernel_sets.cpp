#include "device/kernel_sets.h"

#include "device/kernel_table.h"
#include "support/error.h"
#include "support/named_enum.h"

namespace npuvae::core {

KernelSet kernelSetNamed(std::string_view name) {
  if (const auto set = findEnumerator<KernelSet>(kKernelSetNames, name))
    return *set;
  throw Error("there is no kernel set \"{:.40}\"", name);
}

void requireKernel(KernelSet set, Opcode opcode) {
  if ((setsThatHold(opcode) & only(set)) == 0)
    throw Error("missing kernel: the script calls {}, which the run's kernel set, {}, lacks",
                findKernel(opcode)->name, nameOf(set));
}

} // namespace npuvae::core
