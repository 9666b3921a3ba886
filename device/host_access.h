#pragma once

#include "device/device_program.h"
#include "device/overlay.h"

#include <array>
#include <span>

namespace npuvae::device {

/// The bytes of each of a run's arguments.
using BufferSizes = std::array<int64_t, overlay::kMaxArguments>;

inline BufferSizes bufferSizesOf(const DeviceProgram &program, size_t run = 0) {
  BufferSizes sizes{};
  size_t argument = 0;
  for (const auto [buffer, firstByte] : program.argumentsOf(run))
    sizes.at(argument++) = program.bytesOf(buffer) - firstByte;
  return sizes;
}

/// Throws unless the stream can touch no host memory but these buffers. Only shim DMAs reach the
/// host, so this follows their descriptors and runs nothing.
void requireInsideBuffers(std::span<const std::byte> stream, const BufferSizes &sizes);

} // namespace npuvae::device
