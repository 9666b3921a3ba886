// One image of a port, wherever it lies: in a back end's own memory, or in a dense tensor.
#pragma once

#include "device/device_program.h"
#include "support/bf16.h"
#include "support/error.h"

namespace npuvae::runtime {

struct ImageLayout {
  device::HostLayout host;
  int64_t pixels;
  int64_t channels;
  /// So many zeros follow the channels of each pixel that is written.
  int64_t padding = 0;

  /// Pixels that are `stride` values apart. The other two count values too.
  static ImageLayout ofRows(int64_t pixels, int64_t channels, int64_t stride, int64_t first,
                            int64_t toLowPart);

  /// One image of a dense tensor with the channels last, which holds all its high parts first.
  ImageLayout denseIn(int64_t batch, int64_t image) const;

  /// Counts low parts too.
  int64_t values() const { return host.parts() * pixels * channels; }
};

struct StoredImage {
  void *buffer;
  ImageLayout layout;
};

bool isFinite(std::span<const Bf16> values);
bool isFinite(const StoredImage &image);

/// Copies the parts that both have.
void copyImage(const void *from, const ImageLayout &layout, const StoredImage &to);

void clearImage(const StoredImage &image);

/// Cuts dense tensors that lie one after another apart. Throws unless they have the right size.
template <typename Value>
std::vector<std::span<Value>> cutIntoPorts(std::string_view role, std::span<Value> all,
                                           const std::vector<ImageLayout> &layouts, int64_t batch) {
  int64_t expected = 0;
  for (const ImageLayout &layout : layouts)
    expected += batch * layout.values();
  if (std::ssize(all) != expected)
    throw Error("the decoder's {} has {} values, but the buffer holds {}", role, expected,
                all.size());
  std::vector<std::span<Value>> ports;
  for (const ImageLayout &layout : layouts) {
    ports.push_back(all.first(batch * layout.values()));
    all = all.subspan(ports.back().size());
  }
  return ports;
}

} // namespace npuvae::runtime
