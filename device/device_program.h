// What the NPU is given to decode one image. It holds no op list.
#pragma once

#include "device/layer_map.h"
#include "device/overlay.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace npuvae::device {

/// Where the BF16 elements of an input or output lie in its host buffer. Channels come in planes,
/// and pixels, counted in reading order, in rows. Bytes that hold no element are zero in the input
/// and meaningless in the output.
struct HostLayout {
  /// The buffer has at least this many. The next input or output may lie after them.
  int64_t bufferBytes;
  int64_t firstByte;
  int64_t pixelsPerRow;
  int64_t rowBytes;
  int64_t channelsPerPlane;
  int64_t planeBytes;
  /// From an element's high part to its low part, or 0 if it is not split.
  int64_t lowPartBytes = 0;

  int64_t parts() const { return lowPartBytes == 0 ? 1 : 2; }

  int64_t byteOffset(int64_t pixel, int64_t channel) const {
    const int64_t inPlane = pixel % pixelsPerRow * channelsPerPlane + channel % channelsPerPlane;
    return firstByte + pixel / pixelsPerRow * rowBytes + channel / channelsPerPlane * planeBytes +
           2 * inPlane;
  }

  /// Whether the fields are sane and every element of such an image lies inside the buffer.
  bool holds(int64_t pixels, int64_t channels) const;

  friend bool operator==(const HostLayout &, const HostLayout &) = default;
};

/// The size of the host buffer in which these lie side by side.
inline int64_t bufferBytesOf(const std::vector<HostLayout> &layouts) {
  int64_t bytes = 0;
  for (const HostLayout &layout : layouts)
    bytes = std::max(bytes, layout.bufferBytes);
  return bytes;
}

/// An argument of a run: a host buffer, from some byte to its end.
struct Binding {
  overlay::Argument buffer;
  int64_t firstByte = 0;

  friend bool operator==(const Binding &, const Binding &) = default;
};

/// A binding starts on a page.
constexpr int64_t kBindingAlignment = 4096;

struct DeviceProgram {
  /// The identity of the routes and core program that the streams were compiled for.
  std::string overlay;
  /// TXN v0.1 instruction streams, one per NPU run, in run order.
  std::vector<std::vector<std::byte>> streams;
  /// The constants, packed in the order in which the streams fetch them.
  std::vector<std::byte> weights;
  int64_t scratchBytes;
  /// In the order of the op list's.
  std::vector<HostLayout> inputs;
  std::vector<HostLayout> outputs;
  /// For people alone: the streams run the same without it.
  LayerMap layerMap;
  /// For each stream, the name of the kernel set that it runs on.
  std::vector<std::string> kernelSets;
  /// For each stream, its arguments. Only a scratch that offsets cannot span needs any. Without
  /// them, every run takes the four host buffers.
  std::vector<std::vector<Binding>> bindings;

  std::vector<Binding> argumentsOf(size_t run) const {
    using enum overlay::Argument;
    return bindings.empty() ? std::vector<Binding>{{Input}, {Output}, {Scratch}, {Weights}}
                            : bindings.at(run);
  }

  int64_t bytesOf(overlay::Argument buffer) const {
    const int64_t sizes[] = {bufferBytesOf(inputs), bufferBytesOf(outputs), scratchBytes,
                             std::ssize(weights)};
    return sizes[static_cast<int>(buffer)];
  }

  friend bool operator==(const DeviceProgram &, const DeviceProgram &) = default;
};

} // namespace npuvae::device
