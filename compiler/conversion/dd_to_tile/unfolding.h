// Any convolution as one that the matrix kernel can do: stride 1, no dilation, and no groups but
// bands of whole planes. It is exact, since weights only move and the new ones are zero.
#pragma once

#include "compiler/schedule/slicing.h"
#include "ops/bfp16.h"
#include "ops/conv_geometry.h"

namespace npuvae::tile {

class Unfolding {
public:
  explicit Unfolding(const ops::ConvGeometry &geometry);

  /// Whether the input must be sliced, rather than read in place with a border.
  bool slicesInput() const;
  schedule::Slicing slicing() const { return {down_.slices, across_.slices, copies_}; }
  /// Counts the input's planes before it is sliced. The last band may reach past the real ones.
  int64_t inputPlanes() const { return bands_ * bandInputPlanes_; }
  /// Counts the result's planes in one band, or is 0 if there is only one band.
  int64_t bandPlanes() const;

  /// [outputs, tap rows, tap columns, a band's depth]
  Shape weightShape() const;
  std::vector<Bfp16Block> arrange(std::span<const Bfp16Block> weights) const;

private:
  /// The kernel's tap b on slice a is the convolution's tap `a * tapsPerSlice + b * tapsPerStep`.
  struct Axis {
    schedule::SliceAxis slices;
    int64_t taps;
    int64_t tapsPerSlice;
    int64_t tapsPerStep;

    static Axis of(const ops::ConvAxis &axis, int64_t maxTaps);
    int64_t sliceOf(int64_t tap) const { return tap / tapsPerSlice % slices.count; }
    int64_t stepOf(int64_t tap) const { return (tap - sliceOf(tap) * tapsPerSlice) / tapsPerStep; }
  };

  ops::ConvGeometry geometry_;
  Axis down_;
  Axis across_;
  int64_t copies_;
  int64_t bandGroups_;
  int64_t bands_;
  int64_t bandInputPlanes_;
};

} // namespace npuvae::tile
