// The shape of a convolution, with its defaults filled in.
#pragma once

#include "ops/op_list.h"

namespace npuvae::ops {

/// A convolution along the height or the width.
struct ConvAxis {
  int64_t taps;
  int64_t stride;
  int64_t dilation;
  int64_t padBefore;
  int64_t padAfter;

  /// The inputs from the first tap to the last.
  constexpr int64_t span() const { return (taps - 1) * dilation + 1; }

  /// Zero if the padded input is shorter than the span.
  constexpr int64_t outputs(int64_t inputs) const {
    const int64_t slack = padBefore + inputs + padAfter - span();
    return slack < 0 ? 0 : slack / stride + 1;
  }

  /// The input that a tap of an output reads. Outside the image, that is a zero.
  constexpr int64_t inputOf(int64_t output, int64_t tap) const {
    return output * stride + tap * dilation - padBefore;
  }

  constexpr bool hasDefaultPads() const {
    return padBefore == (span() - 1) / 2 && padAfter == span() / 2;
  }

  friend constexpr bool operator==(const ConvAxis &, const ConvAxis &) = default;
};

struct ConvGeometry {
  ConvAxis down;
  ConvAxis across;
  int64_t groups;
  /// The input and output channels of one group.
  int64_t groupDepth;
  int64_t groupOutputs;

  /// For weights [out, kernel height, kernel width, in / groups]. Throws an Error, which names the
  /// rule, if a number is out of range or the groups do not divide the output channels.
  static ConvGeometry of(const Conv &conv, const Shape &weights);

  int64_t depth() const { return groups * groupDepth; }
  int64_t outputs() const { return groups * groupOutputs; }
  int64_t taps() const { return down.taps * across.taps; }
  Shape weightShape() const { return {outputs(), down.taps, across.taps, groupDepth}; }

  /// Throws an Error if the kernel does not fit the padded image.
  Shape resultShape(const Shape &image) const;

  /// The parameters, with the pads left out where they are the default.
  Conv params() const;

  /// Whether it is `side` x `side`, with one group, stride 1, no dilation and the default pads.
  bool isPlain(int64_t side) const;

  friend bool operator==(const ConvGeometry &, const ConvGeometry &) = default;
};

/// `op` is a Conv of a valid list.
ConvGeometry geometryOf(const OpList &list, const Op &op);

} // namespace npuvae::ops
