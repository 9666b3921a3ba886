#pragma once

#include "device/device_program.h"
#include "device/overlay.h"

#include <array>
#include <span>

namespace npuvae::device {

/// Indexed by overlay::Argument.
using BufferSizes = std::array<int64_t, overlay::kArguments>;

inline BufferSizes bufferSizesOf(const DeviceProgram &program) {
  return {bufferBytesOf(program.inputs), bufferBytesOf(program.outputs), program.scratchBytes,
          std::ssize(program.weights)};
}

/// Throws unless the stream can touch no host memory but these buffers. Only shim DMAs reach the
/// host, so this follows their descriptors and runs nothing.
void requireInsideBuffers(std::span<const std::byte> stream, const BufferSizes &sizes);

} // namespace npuvae::device
