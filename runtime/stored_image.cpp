#include "runtime/stored_image.h"

#include <cstring>

namespace npuvae::runtime {
namespace {

constexpr int64_t kValueBytes = sizeof(Bf16);

/// Channels that lie side by side in two layouts, by their distance from the pixel's first.
struct ChannelRun {
  int64_t fromByte;
  int64_t toByte;
  int64_t values;
  /// The padding of the second layout, after a part's last run.
  int64_t zeros;
};

std::vector<ChannelRun> channelRunsOf(const ImageLayout &from, const ImageLayout &to) {
  std::vector<ChannelRun> runs;
  for (int64_t part = 0; part < std::min(from.host.parts(), to.host.parts()); ++part) {
    for (int64_t channel = 0; channel < to.channels; channel += runs.back().values) {
      const auto offset = [&](const device::HostLayout &host) {
        return host.byteOffset(0, channel) - host.firstByte + part * host.lowPartBytes;
      };
      const auto left = [&](const device::HostLayout &host) {
        return host.channelsPerPlane - channel % host.channelsPerPlane;
      };
      runs.push_back({offset(from.host), offset(to.host),
                      std::min({to.channels - channel, left(from.host), left(to.host)}), 0});
    }
    runs.back().zeros = to.padding;
  }
  return runs;
}

/// Calls `visit` with each run of each pixel, whose bytes then count from the buffers' starts.
template <typename Visit>
void forEachChannelRun(const ImageLayout &from, const ImageLayout &to, const Visit &visit) {
  const std::vector<ChannelRun> runs = channelRunsOf(from, to);
  for (int64_t pixel = 0; pixel < to.pixels; ++pixel) {
    const int64_t fromPixel = from.host.byteOffset(pixel, 0);
    const int64_t toPixel = to.host.byteOffset(pixel, 0);
    for (const ChannelRun &run : runs)
      visit(ChannelRun{fromPixel + run.fromByte, toPixel + run.toByte, run.values, run.zeros});
  }
}

} // namespace

ImageLayout ImageLayout::ofRows(int64_t pixels, int64_t channels, int64_t stride, int64_t first,
                                int64_t toLowPart) {
  return {{.firstByte = first * kValueBytes,
           .pixelsPerRow = pixels,
           .channelsPerPlane = stride,
           .lowPartBytes = toLowPart * kValueBytes},
          pixels,
          channels};
}

ImageLayout ImageLayout::denseIn(int64_t batch, int64_t image) const {
  const int64_t size = pixels * channels;
  return ofRows(pixels, channels, channels, image * size, (host.parts() - 1) * batch * size);
}

bool isFinite(std::span<const Bf16> values) {
  // Only an exponent of all ones carries into the sign's bit. With no early exit, this vectorises.
  constexpr uint16_t kExponent = 0x7F80, kExponentUnit = 0x80, kSign = 0x8000;
  uint16_t carries = 0;
  for (const Bf16 value : values)
    carries |= (value.bits & kExponent) + kExponentUnit;
  return (carries & kSign) == 0;
}

bool isFinite(const StoredImage &image) {
  bool holds = true;
  forEachChannelRun(image.layout, image.layout, [&](const ChannelRun &run) {
    const Bf16 *first = static_cast<const Bf16 *>(image.buffer) + run.toByte / kValueBytes;
    holds &= isFinite(std::span(first, run.values));
  });
  return holds;
}

void copyImage(const void *from, const ImageLayout &layout, const StoredImage &to) {
  forEachChannelRun(layout, to.layout, [&](const ChannelRun &run) {
    std::byte *first = static_cast<std::byte *>(to.buffer) + run.toByte;
    std::memcpy(first, static_cast<const std::byte *>(from) + run.fromByte,
                run.values * kValueBytes);
    std::fill_n(first + run.values * kValueBytes, run.zeros * kValueBytes, std::byte{0});
  });
}

void clearImage(const StoredImage &image) {
  forEachChannelRun(image.layout, image.layout, [&](const ChannelRun &run) {
    std::memset(static_cast<std::byte *>(image.buffer) + run.toByte, 0,
                (run.values + run.zeros) * kValueBytes);
  });
}

} // namespace npuvae::runtime
