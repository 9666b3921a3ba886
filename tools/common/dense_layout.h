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

} // namespace npuvae::tool
