#include "compiler/dialect/nn/transforms/axis_place.h"

#include <algorithm>
#include <array>

namespace npuvae::nn {

std::optional<AxisPlace> AxisPlace::find(const Shape &stored, const Shape &shape, const View &view,
                                         int64_t axis) {
  auto axes = view.byAxis(shape);
  if (!axes || (*axes)[axis].size() > 1)
    return std::nullopt;
  AxisPlace place;
  place.stored_ = stored;
  place.axes_ = std::move(*axes);
  place.axis_ = axis;
  place.extent_ = shape[axis];
  const bool isFound = shape[axis] == 1 ? place.settleOnSingleElement()
                                        : place.settleOnDigit(place.axes_[axis].front().stride);
  return isFound ? std::optional(std::move(place)) : std::nullopt;
}

/// Fails if another axis has elements on both sides of that stride.
bool AxisPlace::settleOn(int64_t storedAxis, int64_t stride) {
  storedAxis_ = storedAxis;
  stride_ = stride;
  for (const View::Digits &digits : axes_)
    for (const View::Digit &digit : digits)
      if (digit.stride < stride && stride % (digit.stride * digit.extent) != 0)
        return false;
  return true;
}

bool AxisPlace::settleOnDigit(int64_t stride) {
  const int64_t batch = stored_.front(), channels = stored_.back();
  if (channels % (extent_ * stride) == 0)
    return settleOn(std::ssize(stored_) - 1, stride);
  const int64_t pixels = elementCount(stored_) / batch / channels;
  if (pixels % extent_ != 0)
    return false;
  for (const int64_t storedAxis : {2, 1}) {
    Shape image = {batch, pixels / extent_, pixels / extent_, channels};
    image[storedAxis] = extent_;
    // Tokens can take any height and width.
    if (stride == (storedAxis == 2 ? 1 : image[2]) * channels &&
        (stored_.size() == 3 || stored_ == image)) {
      stored_ = image;
      return settleOn(storedAxis, stride);
    }
  }
  return false;
}

/// The view does not tell where such an axis lies, and any place computes the same. The one that it
/// has in [batch, channels, height, width] is the likeliest to suit the next layer.
bool AxisPlace::settleOnSingleElement() {
  const int64_t fromEnd = std::ssize(axes_) - 1 - axis_;
  const std::array<int64_t, 3> candidates = fromEnd == 0 ? std::array<int64_t, 3>{2, 3, 1}
                                            : fromEnd == 1 && axes_.size() > 3
                                                ? std::array<int64_t, 3>{1, 2, 3}
                                                : std::array<int64_t, 3>{3, 1, 2};
  const Shape given = stored_;
  const Shape image = given.size() == 4 ? given : Shape{given[0], 1, given[1], given[2]};
  for (const int64_t storedAxis : candidates) {
    if (image[storedAxis] != 1 || (given.size() == 3 && storedAxis == 1 && fromEnd > 1))
      continue;
    if (storedAxis == 3)
      return settleOn(std::ssize(given) - 1, 1);
    stored_ = image;
    return settleOn(storedAxis, (storedAxis == 2 ? 1 : image[2]) * image[3]);
  }
  return settleOn(std::ssize(given) - 1, given.back());
}

Shape AxisPlace::storedWith(int64_t extent) const {
  Shape shape = stored_;
  shape[storedAxis_] = shape[storedAxis_] / extent_ * extent;
  return shape;
}

View AxisPlace::viewWith(int64_t extent) const {
  View::Digits digits;
  for (int64_t axis = 0; axis < std::ssize(axes_); ++axis) {
    if (axis == axis_)
      digits.push_back({extent, stride_});
    else
      for (const View::Digit &digit : axes_[axis])
        digits.push_back({digit.extent,
                          digit.stride < stride_ ? digit.stride : digit.stride / extent_ * extent});
  }
  return View(digits);
}

ops::IndexRuns AxisPlace::inStorage(const ops::IndexRuns &picked) const {
  if (stored_[storedAxis_] == extent_)
    return picked;
  const std::vector<int64_t> indices = picked.indices();
  std::vector<int64_t> channels;
  for (int64_t start = 0; start < stored_.back(); start += extent_ * stride_)
    for (const int64_t index : indices)
      for (int64_t inner = 0; inner < stride_; ++inner)
        channels.push_back(start + index * stride_ + inner);
  return ops::IndexRuns::of(channels);
}

} // namespace npuvae::nn
