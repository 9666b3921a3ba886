// A strided image as several dense ones. Unfolding turns any convolution into one of stride 1, and
// spreading is DepthToSpace.
#pragma once

#include "device/core_abi.h"

#include <algorithm>
#include <compare>

namespace npuvae::schedule {

/// Pixel x of slice i is pixel `x * stride + i * step - pad` of the strided image.
struct SliceAxis {
  int64_t count = 1;
  int64_t stride = 1;
  int64_t step = 0;
  int64_t pad = 0;
  /// The strided image's length, if it is read. What lies outside it reads as zero.
  int64_t extent = 0;

  /// The slice's first pixel that lies at `position` or beyond, plus bias().
  template <typename Integer>
  Integer firstFrom(int64_t position, const Integer &slice) const {
    return (position + pad + bias() * stride + stride - 1 - slice * step) / stride;
  }
  /// A core divides unsigned numbers, so firstFrom adds this to stay above zero.
  int64_t bias() const { return count * step; }

  friend auto operator<=>(const SliceAxis &, const SliceAxis &) = default;
};

/// How far a slice's window lies from the first slice's.
template <typename Integer>
struct Shift {
  Integer rows;
  Integer columns;
  Integer planes;
};

/// Slices are numbered [down][across][copy].
struct Slicing {
  SliceAxis down;
  SliceAxis across;
  int64_t copies = 1;

  int64_t count() const { return down.count * across.count * copies; }
  int64_t margin() const { return std::max(down.pad, across.pad); }

  template <typename Integer>
  Integer downOf(const Integer &slice) const {
    return slice / (across.count * copies);
  }
  template <typename Integer>
  Integer acrossOf(const Integer &slice) const {
    return slice / copies % across.count;
  }

  friend auto operator<=>(const Slicing &, const Slicing &) = default;
};

/// How a window moves from slice to slice. By default it stays where it is.
struct SliceShift {
  /// It moves over a strided image as these slices do.
  Slicing inImage;
  /// It moves on by this many channels, and starts at the plane that holds the first of them.
  int64_t channels = 0;
  /// It stays for this many of the plan's slices before it moves.
  int64_t stays = 1;

  template <typename Integer>
  Shift<Integer> of(const Integer &planSlice) const {
    const Integer slice = planSlice / stays;
    const auto along = [&](const SliceAxis &axis, const Integer &index) {
      return index * axis.step + (inImage.margin() - axis.pad);
    };
    return {along(inImage.down, inImage.downOf(slice)),
            along(inImage.across, inImage.acrossOf(slice)),
            slice * channels / core::kPlaneChannels};
  }
};

} // namespace npuvae::schedule
