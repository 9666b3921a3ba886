#include "runtime/host_image.h"

#include "device/argument_names.h"
#include "device/kernel_sets.h"
#include "device/overlay.h"
#include "support/error.h"

#include <algorithm>

namespace npuvae::runtime {

void requireRunnable(const device::DeviceProgram &program) {
  if (program.overlay != overlay::identity())
    throw Error("the streams were compiled for overlay {}, but this npuvae has {}", program.overlay,
                overlay::identity());
  const bool binds = !program.bindings.empty();
  if (program.scratchBytes < 0 ||
      program.scratchBytes > (binds ? device::kMaxScratchBytes : device::kMaxHostBufferBytes))
    throw Error("the device program asks for {} bytes of scratch", program.scratchBytes);
  if (binds && program.bindings.size() != program.streams.size())
    throw Error("the device program has {} runs and bindings for {}", program.streams.size(),
                program.bindings.size());
  for (const std::vector<device::Binding> &run : program.bindings) {
    if (run.size() > overlay::kMaxArguments)
      throw Error("a run has {} arguments, and the firmware takes {}", run.size(),
                  overlay::kMaxArguments);
    for (const auto [buffer, firstByte] : run)
      if (firstByte < 0 || firstByte % device::kBindingAlignment != 0 ||
          firstByte >= std::max<int64_t>(program.bytesOf(buffer), 1))
        throw Error("a run's argument starts at byte {} of the {}, where no page of it starts",
                    firstByte, overlay::nameOf(buffer));
  }
}

std::vector<core::KernelSet> kernelSetsOf(const device::DeviceProgram &program) {
  if (program.streams.empty() || program.kernelSets.size() != program.streams.size())
    throw Error("the device program has {} runs and names {} kernel sets; compile the model again",
                program.streams.size(), program.kernelSets.size());
  std::vector<core::KernelSet> sets(program.streams.size());
  std::ranges::transform(program.kernelSets, sets.begin(), core::kernelSetNamed);
  return sets;
}

std::vector<ImageLayout> imageLayoutsOf(const std::vector<device::HostLayout> &layouts,
                                        const std::vector<Shape> &shapes) {
  if (layouts.size() != shapes.size())
    throw Error("the device program has {} layouts for {} tensors", layouts.size(), shapes.size());
  std::vector<ImageLayout> images;
  for (size_t index = 0; index < shapes.size(); ++index) {
    const int64_t channels = shapes[index].back();
    const int64_t pixels = elementCount(shapes[index]) / shapes.front().front() / channels;
    if (!layouts[index].holds(pixels, channels))
      throw Error("the device program's layout cannot hold {} pixels of {} channels", pixels,
                  channels);
    images.push_back({layouts[index], pixels, channels});
  }
  return images;
}

void HostImages::scatter(std::span<const Bf16> dense, int64_t image,
                         std::span<std::byte> buffer) const {
  const auto tensors = cutIntoPorts("input", dense, ports_, batch_);
  for (size_t port = 0; port < ports_.size(); ++port)
    copyImage(tensors[port].data(), ports_[port].denseIn(batch_, image),
              {buffer.data(), ports_[port]});
}

void HostImages::gather(std::span<const std::byte> buffer, std::span<Bf16> dense,
                        int64_t image) const {
  const auto tensors = cutIntoPorts("output", dense, ports_, batch_);
  for (size_t port = 0; port < ports_.size(); ++port)
    copyImage(buffer.data(), ports_[port],
              {tensors[port].data(), ports_[port].denseIn(batch_, image)});
}

} // namespace npuvae::runtime
