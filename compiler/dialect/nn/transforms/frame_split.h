// Which digits of a tensor's indices count its frames. Reshapes may put them in any part of any
// axis.
#pragma once

#include "support/shape.h"

#include <optional>

namespace npuvae::nn {

/// One axis as a mixed-radix number. Some of its factors count frames, and the others count places
/// within a frame.
class AxisSplit {
public:
  struct Factor {
    int64_t extent;
    bool countsFrames;

    friend bool operator==(const Factor &, const Factor &) = default;
  };
  struct Position {
    int64_t frame;
    int64_t place;
  };

  static AxisSplit withinFrame(int64_t extent) { return AxisSplit().append({extent, false}); }
  static AxisSplit ofFrames(int64_t extent) { return AxisSplit().append({extent, true}); }

  /// Adds a least significant factor. Splits with one meaning compare equal.
  AxisSplit &append(Factor factor);

  /// The most significant first.
  const std::vector<Factor> &factors() const { return factors_; }
  int64_t frames() const { return productOf(true); }
  int64_t places() const { return productOf(false); }
  int64_t extent() const { return frames() * places(); }
  bool hasFrames() const { return frames() > 1; }
  bool hasOnlyFrames() const { return hasFrames() && places() == 1; }

  Position positionOf(int64_t index) const;
  /// For each frame, its indices in order.
  std::vector<std::vector<int64_t>> indicesByFrame() const;

  friend bool operator==(const AxisSplit &, const AxisSplit &) = default;

private:
  int64_t productOf(bool countsFrames) const;

  std::vector<Factor> factors_;
};

/// The split of each axis. Frames keep the tensor's rank, and are numbered in row-major order.
struct FrameSplit {
  std::vector<AxisSplit> axes;

  /// The whole tensor is one frame.
  static FrameSplit none(const Shape &shape);

  /// The number of frames along each axis.
  Shape counts() const;
  Shape frameShape() const;
  int64_t frames() const { return elementCount(counts()); }

  /// The factors of all axes in a row.
  AxisSplit flattened() const;
  /// Gives nothing if an axis would end in the middle of a frame's digit.
  std::optional<FrameSplit> reshaped(const Shape &shape) const;

  friend bool operator==(const FrameSplit &, const FrameSplit &) = default;
};

} // namespace npuvae::nn
