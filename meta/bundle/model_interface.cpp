#include "meta/bundle/model_interface.h"

#include <algorithm>

namespace npuvae::meta {

Port Port::of(Shape channelsLastShape, bool channelsLast) {
  Port port{std::move(channelsLastShape), channelsLast};
  if (!channelsLast)
    std::rotate(port.shape.begin() + 1, port.shape.end() - 1, port.shape.end());
  return port;
}

Shape Port::channelsLastShape() const {
  Shape moved = shape;
  if (!channelsLast)
    std::rotate(moved.begin() + 1, moved.begin() + 2, moved.end());
  return moved;
}

std::vector<float> Port::withChannelsLast(std::span<const float> values) const {
  std::vector<float> result(values.size());
  forEachElement(
      [&](int64_t index, int64_t channelsLastIndex) { result[channelsLastIndex] = values[index]; });
  return result;
}

} // namespace npuvae::meta
