#pragma once

#include "runtime/xrt/machine.h"
#include "runtime/xrt/plugin/interface.h"

namespace npuvae::runtime {

struct XrtDevice {
  unsigned number;
  PciNpu npu;
};

/// The plug-in in this process. Every failure is an Error that gives the remedy.
class LoadedPlugin {
public:
  LoadedPlugin();

  const xrt_plugin::Functions *operator->() const { return functions_; }

  /// Such as "2.25".
  std::string xrtVersion() const;

  /// The first XDNA2 NPU that XRT can open.
  XrtDevice findDevice() const;

  /// Throws unless the set's overlayPath() is the overlay that this build's streams run on.
  void requireOverlay(core::KernelSet set) const;

private:
  const xrt_plugin::Functions *functions_;
};

/// Those with a file at their overlayPath().
core::KernelSets setsWithOverlays();

/// Throws, with the remedy, unless these sets are among them.
void requireOverlayFiles(core::KernelSets sets);

} // namespace npuvae::runtime
