#include "runtime/xrt/machine.h"

#include "device/kernel_sets.h"
#include "device/overlay.h"
#include "runtime/installation.h"
#include "support/environment.h"
#include "support/files.h"

#include <fmt/format.h>

#include <linux/capability.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <fstream>

namespace npuvae::runtime {
namespace {

namespace fs = std::filesystem;

// From amd/xdna-driver, drivers/accel/amdxdna/amdxdna_pci_drv.c.
constexpr std::string_view kAmdVendorId = "1022";
constexpr std::string_view kXdna1Id = "1502";
constexpr std::string_view kXdna2Id = "17f0";
constexpr std::array<std::string_view, 8> kNpuIds = {kXdna1Id, kXdna2Id, "17f1", "17f2",
                                                     "17f3",   "1b0a",   "1b0b", "1b0c"};

constexpr const char *kPluginFile = "libnpuvae_xrt.so";

fs::path pathInEnvironment(const char *variable, const fs::path &otherwise) {
  const std::optional<std::string> value = environmentValue(variable);
  return value ? fs::absolute(*value) : otherwise;
}

fs::path fileOfSet(const fs::path &first, core::KernelSet set) {
  if (set == core::kKernelSets.front())
    return first;
  return first.parent_path() /
         fmt::format("{}-{}{}", first.stem().string(), nameOf(set), first.extension().string());
}

/// Empty if the file is absent.
std::string readAttribute(const fs::path &file) {
  std::string value;
  std::ifstream(file) >> value;
  return value.starts_with("0x") ? value.substr(2) : value;
}

} // namespace

fs::path xrtPluginPath() {
  const fs::path installed = installationPrefix() / "lib/npuvae" / kPluginFile;
  const fs::path cached = cachedXrtPluginPath();
  std::error_code unreadable;
  return pathInEnvironment("NPUVAE_XRT_PLUGIN",
                           cached.empty() || exists(installed, unreadable) ? installed : cached);
}

fs::path cachedXrtPluginPath() {
  const fs::path overlay = cachedOverlayPath();
  return overlay.empty() ? overlay : overlay.parent_path() / kPluginFile;
}

fs::path overlayPath(core::KernelSet set) {
  fs::path first = cachedOverlayPath();
  std::error_code unreadable;
  if (first.empty() || !exists(fileOfSet(first, set), unreadable))
    first = installationPrefix() / "lib/npuvae/overlay.xclbin";
  return fileOfSet(pathInEnvironment("NPUVAE_OVERLAY", first), set);
}

fs::path cachedOverlayPath() {
  const fs::path cache = userCacheFolder();
  return cache.empty() ? cache
                       : fs::absolute(cache) / "overlays" / overlay::identity() / "overlay.xclbin";
}

fs::path systemPath(const fs::path &absolute) {
  return pathInEnvironment("NPUVAE_SYSTEM_ROOT", "/") / absolute.relative_path();
}

std::optional<uint64_t> lockedMemoryLimit() {
  std::ifstream status(systemPath("/proc/self/status"));
  for (std::string line; std::getline(status, line);)
    if (line.starts_with("CapEff:") && std::stoull(line.substr(7), nullptr, 16) >> CAP_IPC_LOCK & 1)
      return std::nullopt;
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  return limit.rlim_cur == RLIM_INFINITY ? std::nullopt : std::optional(limit.rlim_cur);
}

bool PciNpu::isXdna2() const {
  return id == kXdna2Id;
}

std::string PciNpu::describe() const {
  const char *kind = isXdna2()        ? "an XDNA2 NPU"
                     : id == kXdna1Id ? "a first-generation XDNA NPU"
                                      : "an NPU newer than XDNA2";
  return fmt::format("{} (PCI id {}, revision {}) at {}", kind, id, revision, address);
}

std::vector<PciNpu> findPciNpus() {
  std::vector<PciNpu> npus;
  std::error_code absent;
  for (const fs::path &folder :
       fs::directory_iterator(systemPath("/sys/bus/pci/devices"), absent)) {
    const std::string id = readAttribute(folder / "device");
    if (std::ranges::count(kNpuIds, id) == 0 || readAttribute(folder / "vendor") != kAmdVendorId)
      continue;
    PciNpu &npu = npus.emplace_back(PciNpu{
        .address = folder.filename(),
        .id = id,
        .revision = readAttribute(folder / "revision"),
        .driver = fs::read_symlink(folder / "driver", absent).filename(),
        .firmwareVersion = readAttribute(folder / "fw_version"),
    });
    for (const fs::path &node : fs::directory_iterator(folder / "accel", absent))
      npu.deviceFile = systemPath("/dev/accel") / node.filename();
  }
  std::ranges::sort(npus, {},
                    [](const PciNpu &npu) { return std::pair(!npu.isXdna2(), npu.address); });
  return npus;
}

} // namespace npuvae::runtime
