// What the back ends that run a device program have in common.
#pragma once

#include "device/core_abi.h"
#include "device/device_program.h"
#include "ops/op_list.h"
#include "support/bf16.h"

#include <span>

namespace npuvae::runtime {

/// Throws unless the program is for this build's overlays, and its scratch size is sane.
void requireRunnable(const device::DeviceProgram &program);

/// The kernel set of each run. Throws unless the program has runs, and names a known set for each.
std::vector<core::KernelSet> kernelSetsOf(const device::DeviceProgram &program);

/// Moves one image of a batch between its dense form and the host buffer that the array sees.
class HostImage {
public:
  /// The shape is [batch, pixels..., channels]. Throws if the layout cannot hold an image.
  HostImage(const device::HostLayout &layout, const Shape &shape);

  int64_t parts() const { return layout_.parts(); }

  /// Leaves the buffer's other bytes alone.
  void scatter(std::span<const Bf16> batch, int64_t image, std::span<std::byte> buffer) const;
  void gather(std::span<const std::byte> buffer, std::span<Bf16> batch, int64_t image) const;

private:
  template <typename Copy>
  void forEachRun(int64_t image, const Copy &copy) const;

  device::HostLayout layout_;
  int64_t pixels_;
  int64_t channels_;
};

} // namespace npuvae::runtime
