#include "compiler/conversion/dd_to_tile/unfolding.h"

#include "compiler/dialect/tile/tile.h"

#include <numeric>

namespace npuvae::tile {
namespace {

using core::kBlockChannels;
using core::kPlaneBlocks;
using core::kPlaneChannels;

/// Two chunks of a block's weights must fit a core beside their inputs and sums.
constexpr int64_t kMaxTapRows = 11;

/// The fewest groups that fill whole planes, if a column's cores can share those out in one pass.
int64_t groupsPerBand(const ops::ConvGeometry &geometry) {
  const int64_t groups =
      kPlaneChannels /
      std::gcd(std::gcd(geometry.groupDepth, geometry.groupOutputs), int64_t{kPlaneChannels});
  const int64_t planes = groups * geometry.groupOutputs / kPlaneChannels;
  return device::kCoreRows % planes == 0 ? std::min(groups, geometry.groups) : geometry.groups;
}

/// Where groups start inside a block of the input, that block can meet two blocks of a group's
/// weights, each with its exponent. The even ones and the odd ones then get a copy of the input.
int64_t copiesFor(const ops::ConvGeometry &geometry) {
  const bool isRagged = geometry.groups > 1 && geometry.groupDepth > kBlockChannels &&
                        geometry.groupDepth % kBlockChannels != 0;
  return isRagged ? 2 : 1;
}

} // namespace

// The kernel's taps lie one pixel of a slice apart, which is one stride of the input.
Unfolding::Axis Unfolding::Axis::of(const ops::ConvAxis &axis, int64_t maxTaps) {
  const auto split = [&](int64_t slices, int64_t taps, int64_t perSlice, int64_t perStep) {
    return Axis{
        {slices, axis.stride, perSlice * axis.dilation, axis.padBefore}, taps, perSlice, perStep};
  };
  if (axis.stride == axis.dilation) {
    const int64_t slices = ceilDiv(axis.taps, maxTaps);
    const int64_t taps = ceilDiv(axis.taps, slices);
    return split(slices, taps, taps, 1);
  }
  const int64_t offsets = std::min(axis.stride / axis.dilation, axis.taps);
  if (axis.stride % axis.dilation == 0 && axis.taps <= offsets * maxTaps)
    return split(offsets, ceilDiv(axis.taps, offsets), 1, offsets);
  return split(axis.taps, 1, 1, 1);
}

Unfolding::Unfolding(const ops::ConvGeometry &geometry)
    : geometry_(geometry), down_(Axis::of(geometry.down, kMaxTapRows)),
      across_(Axis::of(geometry.across, kMaxTapColumns)), copies_(copiesFor(geometry)),
      bandGroups_(groupsPerBand(geometry)), bands_(ceilDiv(geometry.groups, bandGroups_)),
      bandInputPlanes_(ceilDiv(bandGroups_ * geometry.groupDepth, kPlaneChannels)) {}

bool Unfolding::slicesInput() const {
  ops::ConvGeometry ungrouped = geometry_;
  ungrouped.groups = 1;
  const bool readsOnlyRealPlanes = inputPlanes() == ceilDiv(geometry_.depth(), kPlaneChannels);
  return !(ungrouped.isPlain(1) || ungrouped.isPlain(3)) || copies_ > 1 || !readsOnlyRealPlanes;
}

int64_t Unfolding::bandPlanes() const {
  return bands_ == 1 ? 0 : bandGroups_ * geometry_.groupOutputs / kPlaneChannels;
}

Shape Unfolding::weightShape() const {
  const int64_t slices = slicing().count();
  return {geometry_.outputs(), down_.taps, across_.taps,
          slices == 1 ? bandGroups_ * geometry_.groupDepth
                      : slices * bandInputPlanes_ * kPlaneChannels};
}

std::vector<Bfp16Block> Unfolding::arrange(std::span<const Bfp16Block> weights) const {
  const int64_t fromBlocks = ceilDiv(geometry_.groupDepth, kBlockChannels);
  const int64_t toBlocks = ceilDiv(weightShape().back(), kBlockChannels);
  const int64_t slices = slicing().count();
  std::vector<Bfp16Block> arranged(geometry_.outputs() * down_.taps * across_.taps * toBlocks);
  for (int64_t output = 0; output < geometry_.outputs(); ++output) {
    const int64_t first = output / geometry_.groupOutputs % bandGroups_ * geometry_.groupDepth;
    for (int64_t tap = 0; tap < geometry_.taps(); ++tap) {
      const int64_t y = tap / geometry_.across.taps;
      const int64_t x = tap % geometry_.across.taps;
      const int64_t place = down_.sliceOf(y) * across_.slices.count + across_.sliceOf(x);
      const int64_t row =
          (output * down_.taps + down_.stepOf(y)) * across_.taps + across_.stepOf(x);
      for (int64_t channel = 0; channel < geometry_.groupDepth; ++channel) {
        const int64_t block = channel / kBlockChannels;
        const Bfp16Block &from = weights[(output * geometry_.taps() + tap) * fromBlocks + block];
        const int64_t inBand = first + channel;
        const int64_t plane = inBand / kPlaneChannels * slices + place * copies_ + block % copies_;
        Bfp16Block &to = arranged[row * toBlocks + plane * kPlaneBlocks +
                                  inBand % kPlaneChannels / kBlockChannels];
        to.exponent = from.exponent;
        to.mantissas[inBand % kBlockChannels] = from.mantissas[channel % kBlockChannels];
      }
    }
  }
  return arranged;
}

} // namespace npuvae::tile
