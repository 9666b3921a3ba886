// What the back ends that run a device program have in common.
#pragma once

#include "device/core_abi.h"
#include "device/device_program.h"
#include "ops/op_list.h"
#include "runtime/stored_image.h"

#include <span>

namespace npuvae::runtime {

/// Throws unless the program is for this build's overlays, and its scratch size and
/// bindings are sane.
void requireRunnable(const device::DeviceProgram &program);

/// The kernel set of each run. Throws unless the program has runs, and names a known set for each.
std::vector<core::KernelSet> kernelSetsOf(const device::DeviceProgram &program);

/// Where the array sees one image of each port. Each shape is [batch, pixels..., channels]. Throws
/// unless each layout can hold its image.
std::vector<ImageLayout> imageLayoutsOf(const std::vector<device::HostLayout> &layouts,
                                        const std::vector<Shape> &shapes);

/// Moves one image of a batch between the dense tensors of Backend::decode and the host buffer in
/// which the array sees them side by side.
class HostImages {
public:
  HostImages(const std::vector<device::HostLayout> &layouts, const std::vector<Shape> &shapes)
      : batch_(shapes.front().front()), ports_(imageLayoutsOf(layouts, shapes)) {}

  int64_t batch() const { return batch_; }

  /// Leaves the buffer's other bytes alone.
  void scatter(std::span<const Bf16> dense, int64_t image, std::span<std::byte> buffer) const;
  void gather(std::span<const std::byte> buffer, std::span<Bf16> dense, int64_t image) const;

private:
  int64_t batch_;
  std::vector<ImageLayout> ports_;
};

} // namespace npuvae::runtime
