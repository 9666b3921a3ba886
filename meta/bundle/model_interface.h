// The tensors that a decoder's user sees: the ONNX model's own, where the op list's are NHWC.
#pragma once

#include "support/shape.h"

#include <cstdint>

namespace npuvae::meta {

/// The model's input or output.
struct Port {
  /// [batch, channels, pixels...], or [batch, pixels..., channels] with `channelsLast`.
  Shape shape;
  bool channelsLast;

  /// The port through which a model shows the op list's tensor of this shape.
  static Port of(Shape channelsLastShape, bool channelsLast);

  Shape channelsLastShape() const;

  std::vector<float> withChannelsLast(std::span<const float> values) const;

  /// Calls `visit(index in the port's layout, index with the channels last)` for each element.
  template <typename Visit>
  void forEachElement(const Visit &visit) const {
    const int64_t channels = channelsLast ? shape.back() : shape[1];
    const int64_t pixels = elementCount(shape) / shape[0] / channels;
    int64_t index = 0;
    for (int64_t image = 0; image < shape[0]; ++image)
      for (int64_t pixel = 0; pixel < pixels; ++pixel)
        for (int64_t channel = 0; channel < channels; ++channel, ++index)
          visit(channelsLast ? index : (image * channels + channel) * pixels + pixel, index);
  }

  friend bool operator==(const Port &, const Port &) = default;
};

struct ModelInterface {
  Port input;
  Port output;

  friend bool operator==(const ModelInterface &, const ModelInterface &) = default;
};

} // namespace npuvae::meta
