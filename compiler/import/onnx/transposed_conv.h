// A transposed convolution as a plain one. The result's pixels fall into slices by their position
// modulo the stride, and each slice is a convolution of the input with some of the taps.
#pragma once

#include "compiler/support/array.h"
#include "ops/conv_geometry.h"

namespace npuvae::importer {

/// Its output channels are [slice down][slice across][channel], as DepthToSpace takes them.
struct SlicedConv {
  ops::ConvGeometry geometry;
  /// [out, in, height, width]. Groups are spelled out with zeros, since the slices cut across them.
  compiler::Floats weights;
};

/// `forward` and `weights` [in, out / groups, height, width] are those of the convolution that is
/// transposed. It takes an image of shape `from` to one of shape `to`, or to more pixels than that.
SlicedConv splitIntoSlices(const ops::ConvGeometry &forward, const compiler::Floats &weights,
                           const Shape &from, const Shape &to);

} // namespace npuvae::importer
