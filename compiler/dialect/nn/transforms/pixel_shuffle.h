// Pixel shuffles, as views: an image whose blocks of pixels are stored as the channels of one.
#pragma once

#include "ops/op_list.h"
#include "support/view.h"

namespace npuvae::nn {

struct PixelShuffle {
  ops::DepthToSpace block;
  bool isChannelMajor = false;

  /// The shuffle that makes a channels-last image with this view from that storage, if one does.
  static std::optional<PixelShuffle> find(const Shape &image, const View &view,
                                          const Shape &stored);

  /// The shape before the shuffle.
  Shape packedShape(const Shape &image) const;
  /// Makes a view of the image into one of what it is shuffled from, if a view can say that.
  std::optional<View> packedView(const Shape &image, const View &view) const;
};

} // namespace npuvae::nn
