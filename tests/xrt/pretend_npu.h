#pragma once

#include "device/kernel_sets.h"
#include "device/overlay_text.h"
#include "support/files.h"

#include <cstdlib>

namespace npuvae::test {

/// From here on, the process finds an NPU of this PCI id, whose XRT is the double.
inline void pretendNpu(const std::filesystem::path &folder, std::string_view id = "0x17f0") {
  const std::filesystem::path device = folder / "sys/bus/pci/devices/0000:c5:00.1";
  writeFile(device / "vendor", asBytes("0x1022"));
  writeFile(device / "device", asBytes(id));
  setenv("NPUVAE_SYSTEM_ROOT", folder.c_str(), 1);
  setenv("NPUVAE_XRT_PLUGIN", NPUVAE_DOUBLE_PLUGIN, 1);
  setenv("NPUVAE_OVERLAY", (folder / "overlay.xclbin").c_str(), 1);
  for (const core::KernelSet set : core::kKernelSets) {
    const std::string suffix =
        set == core::kKernelSets.front() ? "" : "-" + std::string(nameOf(set));
    writeFile(folder / ("overlay" + suffix + ".xclbin"),
              asBytes("// kernel: " + overlay::kernelName(set)));
  }
  unsetenv("XRT_DOUBLE_FAULT");
}

} // namespace npuvae::test
