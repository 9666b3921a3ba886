#include "runtime/xrt/loaded_plugin.h"

#include "device/kernel_sets.h"
#include "device/overlay_text.h"
#include "support/error.h"

#include <fmt/ranges.h>

#include <dlfcn.h>

#include <algorithm>

namespace npuvae::runtime {
namespace {

void appendName(void *names, const char *name) {
  static_cast<std::vector<std::string> *>(names)->emplace_back(name);
}

constexpr std::string_view kHowToBuildOverlay = "build it with `npuvae setup-npu`";

} // namespace

LoadedPlugin::LoadedPlugin() {
  const std::filesystem::path path = xrtPluginPath();
  if (std::error_code unreadable; !exists(path, unreadable))
    throw Error("the XRT plug-in {} is missing; install XRT 2.19 or later with its headers "
                "(libxrt-dev), then run `npuvae setup-npu`",
                path.string());
  // Never closed: XRT starts threads and registers exit handlers.
  void *library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library)
    throw Error("the XRT plug-in does not load ({}); install the XRT that it was built for, or "
                "build it again with npuvae or by `npuvae setup-npu`",
                dlerror());
  functions_ =
      static_cast<const xrt_plugin::Functions *>(dlsym(library, xrt_plugin::kFunctionsSymbol));
  if (!functions_)
    throw Error(
        "{} is not this npuvae's XRT plug-in; build it again with npuvae or by `npuvae setup-npu`",
        path.string());
}

std::string LoadedPlugin::xrtVersion() const {
  unsigned major = 0;
  unsigned minor = 0;
  functions_->version(&major, &minor);
  return fmt::format("{}.{}", major, minor);
}

XrtDevice LoadedPlugin::findDevice() const {
  std::vector<std::string> addresses;
  if (const auto failure = functions_->listDevices(appendName, &addresses))
    throw Error("XRT {} cannot open its devices ({}); `npuvae doctor` checks the driver, the "
                "permissions and the memlock limit",
                xrtVersion(), failure);
  const std::vector<PciNpu> npus = findPciNpus();
  if (npus.empty())
    throw Error("no NPU found: XRT {} lists {}", xrtVersion(),
                addresses.empty() ? "no device" : "only other devices");
  if (!npus.front().isXdna2())
    throw Error("this machine has {}, but npuvae runs on XDNA2 only; use the cpu back end",
                npus.front().describe());
  for (const PciNpu &npu : npus)
    if (const auto found = std::ranges::find(addresses, npu.address);
        npu.isXdna2() && found != addresses.end())
      return {static_cast<unsigned>(found - addresses.begin()), npu};
  throw Error("XRT {} does not list {}; load the amdxdna driver and install XRT's NPU support "
              "(libxrt-npu2)",
              xrtVersion(), npus.front().describe());
}

void LoadedPlugin::requireOverlay(core::KernelSet set) const {
  requireOverlayFiles(only(set));
  const std::string path = overlayPath(set);
  std::vector<std::string> kernels;
  if (const auto failure = functions_->listKernels(path.c_str(), appendName, &kernels))
    throw Error("XRT cannot read the overlay {} ({}); {}", path, failure, kHowToBuildOverlay);
  if (std::ranges::count(kernels, overlay::kernelName(set)) == 0)
    throw Error("the overlay {} holds [{}], but the streams need {}; {}", path,
                fmt::join(kernels, ", "), overlay::kernelName(set), kHowToBuildOverlay);
}

core::KernelSets setsWithOverlays() {
  core::KernelSets sets = 0;
  for (const core::KernelSet set : core::kKernelSets)
    if (is_regular_file(overlayPath(set)))
      sets |= only(set);
  return sets;
}

void requireOverlayFiles(core::KernelSets sets) {
  if (const core::KernelSets missing = sets & ~setsWithOverlays(); missing != 0)
    throw Error("the overlay {} is missing; {}", overlayPath(core::firstOf(missing)).string(),
                kHowToBuildOverlay);
}

} // namespace npuvae::runtime
