#include "ops/conv_geometry.h"

#include "support/error.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace npuvae::ops {
namespace {

/// Keeps a span, and a position in a padded image, far inside 64 bits.
constexpr int64_t kMaxExtent = 1 << 16;

void requireRange(std::string_view role, std::span<const int64_t> values, int64_t least) {
  if (std::ranges::any_of(values, [&](int64_t x) { return x < least || x > kMaxExtent; }))
    throw Error("{} must be from {} to {}, but are {}", role, least, kMaxExtent, values);
}

} // namespace

ConvGeometry ConvGeometry::of(const Conv &conv, const Shape &weights) {
  requireRange("the kernel's extents", std::span(weights).subspan(1, 2), 1);
  requireRange("strides", conv.strides, 1);
  requireRange("dilations", conv.dilations, 1);
  if (conv.pads)
    requireRange("pads", *conv.pads, 0);
  if (conv.groups <= 0 || weights[0] % conv.groups != 0)
    throw Error("{} output channels do not divide into {} groups", weights[0], conv.groups);

  const auto axis = [&](size_t index) {
    const int64_t taps = weights[1 + index];
    // One tap has no distance to the next, so equal convolutions compare equal.
    ConvAxis result{taps, conv.strides[index], taps == 1 ? 1 : conv.dilations[index]};
    result.padBefore = conv.pads ? (*conv.pads)[index] : (result.span() - 1) / 2;
    result.padAfter = conv.pads ? (*conv.pads)[2 + index] : result.span() / 2;
    return result;
  };
  return {axis(0), axis(1), conv.groups, weights[3], weights[0] / conv.groups};
}

Shape ConvGeometry::resultShape(const Shape &image) const {
  const int64_t height = down.outputs(image[1]), width = across.outputs(image[2]);
  if (height == 0 || width == 0)
    throw Error("the kernel spans {}x{} pixels, but the padded image has only {}x{}", down.span(),
                across.span(), down.padBefore + image[1] + down.padAfter,
                across.padBefore + image[2] + across.padAfter);
  return {image[0], height, width, outputs()};
}

Conv ConvGeometry::params() const {
  Conv conv{.strides = {down.stride, across.stride},
            .dilations = {down.dilation, across.dilation},
            .groups = groups};
  if (!down.hasDefaultPads() || !across.hasDefaultPads())
    conv.pads = {{down.padBefore, across.padBefore, down.padAfter, across.padAfter}};
  return conv;
}

bool ConvGeometry::isPlain(int64_t side) const {
  const ConvAxis plain{side, 1, 1, (side - 1) / 2, side / 2};
  return groups == 1 && down == plain && across == plain;
}

ConvGeometry geometryOf(const OpList &list, const Op &op) {
  return ConvGeometry::of(std::get<Conv>(op.params), list.tensors[op.constants[0]].type.shape);
}

} // namespace npuvae::ops
