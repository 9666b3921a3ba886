#include "runtime/host_image.h"

#include "device/kernel_sets.h"
#include "device/overlay.h"
#include "support/error.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace npuvae::runtime {

void requireRunnable(const device::DeviceProgram &program) {
  if (program.overlay != overlay::identity())
    throw Error("the streams were compiled for overlay {}, but this npuvae has {}", program.overlay,
                overlay::identity());
  if (program.scratchBytes < 0 || program.scratchBytes > device::kMaxHostBufferBytes)
    throw Error("the device program asks for {} bytes of scratch", program.scratchBytes);
}

std::vector<core::KernelSet> kernelSetsOf(const device::DeviceProgram &program) {
  if (program.streams.empty() || program.kernelSets.size() != program.streams.size())
    throw Error("the device program has {} runs and names {} kernel sets; compile the model again",
                program.streams.size(), program.kernelSets.size());
  std::vector<core::KernelSet> sets(program.streams.size());
  std::ranges::transform(program.kernelSets, sets.begin(), core::kernelSetNamed);
  return sets;
}

HostImage::HostImage(const device::HostLayout &layout, const Shape &shape)
    : layout_(layout),
      pixels_(std::accumulate(shape.begin() + 1, shape.end() - 1, int64_t{1}, std::multiplies())),
      channels_(shape.back()) {
  if (!layout.holds(pixels_, channels_))
    throw Error("the device program's layout cannot hold {} pixels of {} channels", pixels_,
                channels_);
}

template <typename Copy>
void HostImage::forEachRun(int64_t image, const Copy &copy) const {
  for (int64_t pixel = 0; pixel < pixels_; ++pixel)
    for (int64_t channel = 0; channel < channels_; channel += layout_.channelsPerPlane)
      copy((image * pixels_ + pixel) * channels_ + channel, layout_.byteOffset(pixel, channel),
           sizeof(Bf16) * std::min(layout_.channelsPerPlane, channels_ - channel));
}

void HostImage::scatter(std::span<const Bf16> batch, int64_t image,
                        std::span<std::byte> buffer) const {
  forEachRun(image, [&](int64_t element, int64_t offset, int64_t bytes) {
    for (int64_t part = 0; part < parts(); ++part)
      std::memcpy(&buffer[offset + part * layout_.lowPartBytes],
                  &batch[element + part * (std::ssize(batch) / parts())], bytes);
  });
}

void HostImage::gather(std::span<const std::byte> buffer, std::span<Bf16> batch,
                       int64_t image) const {
  forEachRun(image, [&](int64_t element, int64_t offset, int64_t bytes) {
    std::memcpy(&batch[element], &buffer[offset], bytes);
  });
}

} // namespace npuvae::runtime
