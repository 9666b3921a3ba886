#pragma once

#include "device/device_program.h"
#include "ops/op_list.h"
#include "runtime/array_backend.h"
#include "runtime/xrt/loaded_plugin.h"

#include <memory>

namespace npuvae::runtime {

/// An XDNA2 NPU that XRT can open.
struct Npu {
  LoadedPlugin plugin;
  XrtDevice device;

  /// Throws an Error that names what is missing.
  static Npu find();
};

class NpuBackend : public ArrayBackend {
public:
  using ArrayBackend::ArrayBackend;

  /// A host buffer as the last run has left it. The bytes last as long as this does.
  virtual std::span<const std::byte> readBack(overlay::Argument buffer) = 0;
};

/// Submits the program's instruction bytes to the NPU, once per image of the batch. The shapes are
/// [batch, pixels..., channels]. The program is copied to the device and not kept. Only the
/// kernel sets that it runs on need an overlay.
std::unique_ptr<NpuBackend> makeXrtBackend(const Npu &npu, const device::DeviceProgram &program,
                                           const std::vector<Shape> &inputShapes,
                                           const std::vector<Shape> &outputShapes,
                                           const KeptState &state = {});

} // namespace npuvae::runtime
