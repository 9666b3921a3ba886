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

  /// Throws unless each set's overlayPath() is the overlay that this build's streams run on.
  void requireOverlays() const;

private:
  const xrt_plugin::Functions *functions_;
};

/// Throws, with the remedy, unless there is a file at each set's overlayPath().
void requireOverlayFiles();

} // namespace npuvae::runtime
