#pragma once

#include "device/device_program.h"
#include "support/bf16.h"
#include "support/shape.h"

namespace npuvae::tool {

/// Passes a tensor of the shape [1, pixels, channels] to or from a program byte for byte.
inline device::HostLayout denseLayout(const Shape &shape) {
  const int64_t bytes = shape[1] * shape[2] * int64_t{sizeof(Bf16)};
  return {bytes, 0, shape[1], bytes, shape[2], bytes};
}

/// Streams for one kernel set, with one such input and one such output, and no other buffer.
inline device::DeviceProgram denseProgram(std::vector<std::vector<std::byte>> streams,
                                          const Shape &input, const Shape &output,
                                          std::string_view kernelSet) {
  const size_t runs = streams.size();
  return {.overlay = overlay::identity(),
          .streams = std::move(streams),
          .scratchBytes = 0,
          .inputs = {denseLayout(input)},
          .outputs = {denseLayout(output)},
          .kernelSets = std::vector(runs, std::string(kernelSet))};
}

} // namespace npuvae::tool
