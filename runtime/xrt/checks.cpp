#include "runtime/xrt/checks.h"

#include "device/kernel_sets.h"
#include "device/overlay.h"
#include "runtime/xrt/loaded_plugin.h"
#include "support/error.h"

#include <fmt/ranges.h>

#include <unistd.h>

#include <set>

namespace npuvae::runtime {
namespace {

using Npus = std::vector<PciNpu>;

MachineCheck checkHardware(const Npus &npus) {
  if (npus.empty())
    return {"NPU", Verdict::Failed,
            "no NPU found; on a Ryzen AI 300 or Ryzen AI Max machine, enable the NPU (or IPU) in "
            "the BIOS setup"};
  if (!npus.front().isXdna2())
    return {"NPU", Verdict::Failed,
            npus.front().describe() + "; npuvae runs on XDNA2 only, so use the cpu back end"};
  return {"NPU", Verdict::Fine, npus.front().describe()};
}

MachineCheck checkDriver(const PciNpu &npu) {
  const auto failed = [](std::string finding) {
    return MachineCheck{"driver", Verdict::Failed, std::move(finding)};
  };
  if (npu.driver.empty())
    return failed(exists(systemPath("/sys/module/amdxdna"))
                      ? "amdxdna is loaded but did not take the NPU; `sudo dmesg | grep amdxdna` "
                        "says why, which is often missing firmware or a disabled IOMMU"
                      : "amdxdna is not loaded; run `sudo modprobe amdxdna` on Linux 6.14 or "
                        "later, or install it from amd/xdna-driver");
  if (npu.driver != "amdxdna")
    return failed(fmt::format("{} holds the NPU; unbind it and load amdxdna", npu.driver));
  if (!exists(npu.deviceFile))
    return failed("/dev/accel has no file for the NPU; in a container, pass that device in");
  if (access(npu.deviceFile.c_str(), R_OK | W_OK) != 0)
    return failed(fmt::format("you may not open {}; join the group that owns it, usually with "
                              "`sudo usermod -aG render $USER`, and log in again",
                              npu.deviceFile.string()));
  return {"driver", Verdict::Fine, "amdxdna, at " + npu.deviceFile.string()};
}

MachineCheck checkFirmware(const PciNpu &npu) {
  if (!npu.firmwareVersion.empty())
    return {"firmware", Verdict::Fine, "version " + npu.firmwareVersion};
  // Krackan, which is revision 20, runs Strix Point's firmware.
  const std::string folder =
      fmt::format("{}_{}", npu.id, npu.revision == "20" ? "10" : npu.revision);
  const std::filesystem::path path = systemPath("/lib/firmware/amdnpu") / folder;
  std::error_code absent;
  if (is_empty(path, absent) || absent)
    return {"firmware", Verdict::Failed,
            fmt::format("there is none in {}; install your distribution's AMD firmware package, "
                        "or linux-firmware's amdnpu folder, and reboot",
                        path.string())};
  return {"firmware", Verdict::Skipped,
          fmt::format("{} has files, but no driver has loaded them", path.string())};
}

MachineCheck checkLockedMemory() {
  const auto limit = lockedMemoryLimit();
  if (!limit)
    return {"memlock", Verdict::Fine, "unlimited"};
  // XRT locks the instruction heap as it opens the device, and then every buffer.
  return {"memlock", *limit <= device::kInstructionHeapBytes ? Verdict::Failed : Verdict::Warning,
          fmt::format("{} KiB must hold a heap of {} MiB and every buffer of a decoder; put `* - "
                      "memlock unlimited` in /etc/security/limits.d/npu.conf and log in again, or "
                      "give a systemd unit LimitMEMLOCK=infinity",
                      *limit >> 10, device::kInstructionHeapBytes >> 20)};
}

MachineCheck checkOverlays(const std::optional<LoadedPlugin> &plugin) {
  std::vector<std::string_view> present;
  std::set<std::string> folders;
  std::vector<std::string> faults;
  for (const core::KernelSet set : core::kKernelSets) {
    try {
      if (plugin)
        plugin->requireOverlay(set);
      else
        requireOverlayFiles(only(set));
      present.push_back(nameOf(set));
      folders.insert(overlayPath(set).parent_path());
    } catch (const std::runtime_error &error) {
      faults.emplace_back(error.what());
    }
  }
  if (present.empty())
    return {"overlay", Verdict::Failed, faults.front()};
  if (!faults.empty())
    return {"overlay", Verdict::Failed,
            fmt::format("{}; bundles that need only {} are not affected", fmt::join(faults, "; "),
                        fmt::join(present, " or "))};
  if (!plugin)
    return {"overlay", Verdict::Skipped,
            "only XRT can read " + overlayPath(core::kKernelSets.front()).string()};
  return {"overlay", Verdict::Fine,
          fmt::format("{}, with the kernel sets {}, in {}", overlay::identity(),
                      fmt::join(present, ", "), fmt::join(folders, " and "))};
}

template <typename Check>
MachineCheck failingOnError(const char *subject, const Check &check) {
  try {
    return check();
  } catch (const std::runtime_error &error) {
    return {subject, Verdict::Failed, error.what()};
  }
}

} // namespace

std::vector<MachineCheck> checkMachine() {
  const Npus npus = findPciNpus();
  std::vector<MachineCheck> checks = {checkHardware(npus)};
  if (checks.front().verdict == Verdict::Fine) {
    checks.push_back(checkDriver(npus.front()));
    checks.push_back(checkFirmware(npus.front()));
  } else {
    for (const char *subject : {"driver", "firmware"})
      checks.push_back({subject, Verdict::Skipped, "needs an XDNA2 NPU"});
  }
  checks.push_back(checkLockedMemory());

  std::optional<LoadedPlugin> plugin;
  checks.push_back(failingOnError("XRT", [&]() -> MachineCheck {
    const XrtDevice device = plugin.emplace().findDevice();
    return {
        "XRT", Verdict::Fine,
        fmt::format("version {}, with the NPU as device {}", plugin->xrtVersion(), device.number)};
  }));
  checks.push_back(checkOverlays(plugin));
  return checks;
}

} // namespace npuvae::runtime
