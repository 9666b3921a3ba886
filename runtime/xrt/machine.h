// What can be learnt of this machine without XRT.
#pragma once

#include "device/core_abi.h"

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace npuvae::runtime {

/// $NPUVAE_XRT_PLUGIN, or libnpuvae_xrt.so in lib/npuvae of this installation if it has that, or
/// else cachedXrtPluginPath().
std::filesystem::path xrtPluginPath();
/// Where `npuvae setup-npu` builds the plug-in. Empty for a user without a cache.
std::filesystem::path cachedXrtPluginPath();
/// The first set's is $NPUVAE_OVERLAY, cachedOverlayPath(), or overlay.xclbin in lib/npuvae of this
/// installation. The others lie beside it, as in overlay-gates.xclbin. The variable comes first,
/// then the cache if it has this set.
std::filesystem::path overlayPath(core::KernelSet set);
/// Where `npuvae setup-npu` puts the first set's overlay. Empty for a user without a cache.
std::filesystem::path cachedOverlayPath();

/// A path in /sys, /dev or /lib/firmware. Tests move those with $NPUVAE_SYSTEM_ROOT.
std::filesystem::path systemPath(const std::filesystem::path &absolute);

/// In bytes; nothing if there is no limit.
std::optional<uint64_t> lockedMemoryLimit();

/// An NPU of any generation, as sysfs shows it.
struct PciNpu {
  std::string address;
  /// Hexadecimal, without a prefix.
  std::string id;
  std::string revision;
  /// These are empty while no driver is bound.
  std::string driver;
  std::string firmwareVersion;
  std::filesystem::path deviceFile;

  bool isXdna2() const;
  /// Such as "an XDNA2 NPU (PCI id 17f0, revision 10) at 0000:c5:00.1".
  std::string describe() const;
};

/// XDNA2 first.
std::vector<PciNpu> findPciNpus();

} // namespace npuvae::runtime
