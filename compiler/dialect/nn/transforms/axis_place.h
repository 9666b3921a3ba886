#pragma once

#include "ops/index_runs.h"
#include "support/shape.h"
#include "support/view.h"

namespace npuvae::nn {

/// Where one axis of the model's tensor lies in channels-last storage: it is the rows, the columns,
/// or a factor of the channels. That tells what becomes of the storage when the axis is resized.
class AxisPlace {
public:
  /// Gives nothing for any other axis, such as the batch or all the pixels of an image.
  static std::optional<AxisPlace> find(const Shape &stored, const Shape &shape, const View &view,
                                       int64_t axis);

  /// The storage's shape, as an image if the axis is one of pixels.
  const Shape &stored() const { return stored_; }
  int64_t storedAxis() const { return storedAxis_; }
  bool isChannels() const { return storedAxis_ + 1 == std::ssize(stored_); }
  /// Whether each of its indices stands for one stretch of the stored axis.
  bool isOutermost() const { return !isChannels() || extent_ * stride_ == stored_.back(); }

  Shape storedWith(int64_t extent) const;
  View viewWith(int64_t extent) const;

  /// What picking from the model's axis picks from the stored one.
  ops::IndexRuns inStorage(const ops::IndexRuns &picked) const;

private:
  bool settleOn(int64_t storedAxis, int64_t stride);
  bool settleOnDigit(int64_t stride);
  bool settleOnSingleElement();

  Shape stored_;
  int64_t storedAxis_ = 0;
  std::vector<View::Digits> axes_;
  int64_t axis_ = 0;
  int64_t extent_ = 1;
  int64_t stride_ = 1;
};

} // namespace npuvae::nn
