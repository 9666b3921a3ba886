// GroupNorm's statistics. Sums are taken about a pivot near each channel's mean, so the variance
// survives a mean that is far from zero.
#include "npu_kernels/lanes.h"

#include <cstddef>

namespace npuvae::core::kernels {
namespace {

constexpr int32_t kFloatsBytes = 4 * kPlaneChannels;

// Where a plane's moments lie.
constexpr int32_t kPivot = 0;
constexpr int32_t kCount = kPixelBytes;
constexpr int32_t kSum = kFloatsBytes;
constexpr int32_t kSquares = 2 * kFloatsBytes;
// What poolGroups puts in their place.
constexpr int32_t kGroupMean = 0;
constexpr int32_t kChannelMean = kSum;
constexpr int32_t kVariance = kSquares;
static_assert(kSquares + kFloatsBytes == kMomentsBytes);

Floats times(const Floats &a, const Floats &b) {
  return aie::mul(a, b).to_vector<float>();
}

Floats all(float value) {
  return aie::broadcast<float, kPlaneChannels>(value);
}

Floats reciprocalOf(int32_t count) {
  return all(aie::inv(aie::to_float(count)));
}

Floats bothPixels(const Sums &sums) {
  const auto lanes = sums.to_vector<float>();
  return aie::add(lanes.extract<kPlaneChannels>(0), lanes.extract<kPlaneChannels>(1));
}

struct Moments {
  Pixel pivot;
  int32_t count;
  Floats sum;
  Floats squares;

  static Moments at(Address address) {
    return {load<Pixel>(address + kPivot), platform::scalarAt<int32_t>(address + kCount),
            load<Floats>(address + kSum), load<Floats>(address + kSquares)};
  }

  void storeAt(Address address) const {
    store(address + kPivot, pivot);
    platform::scalarAt<int32_t>(address + kCount) = count;
    store(address + kSum, sum);
    store(address + kSquares, squares);
  }

  Floats meanAbovePivot() const { return times(sum, reciprocalOf(count)); }

  void movePivot(const Pixel &to) {
    const Floats shift = aie::sub(widened(pivot), widened(to));
    const Floats shiftedSum = aie::add(sum, times(shift, all(aie::to_float(count))));
    squares = aie::add(squares, times(shift, aie::add(sum, shiftedSum)));
    sum = shiftedSum;
    pivot = to;
  }
};

/// Replaces one field of each channel by its sum over the channel's group.
void sumOverGroups(Address field, int32_t channels, int32_t groupChannels) {
  const auto of = [&](int32_t channel) -> float & {
    const auto index = static_cast<uint32_t>(channel);
    return platform::scalarAt<float>(field + index / kPlaneChannels * kMomentsBytes +
                                     index % kPlaneChannels * 4);
  };
  for (int32_t first = 0; first < channels; first += groupChannels) {
    float total = 0;
    for (int32_t channel = first; channel < first + groupChannels; ++channel)
      total = aie::add(total, of(channel));
    for (int32_t channel = first; channel < first + groupChannels; ++channel)
      of(channel) = total;
  }
}

} // namespace

void gatherMoments(Address moments, Address piece, int32_t visiblePixels) {
  if (visiblePixels == 0)
    return;
  Moments state = Moments::at(moments);
  if (state.count == 0)
    state.pivot = load<Pixel>(piece + __builtin_ctz(visiblePixels) * kPixelBytes);
  overwriteHiddenPixels(piece, visiblePixels, state.pivot);

  const Bf16s pivot = state.pivot.grow_replicate<kLanes>();
  const Bf16s twicePivot = rounded(aie::mul(pivot, splat(2.0F)));
  const Sums pivotSquared = aie::mul(pivot, pivot);
  Sums sum = aie::zeros<accfloat, kLanes>();
  Sums squares = sum;
  for (int32_t offset = 0; offset < kPieceBytes; offset += kPairBytes) {
    const auto x = load<Bf16s>(piece + offset);
    sum = aie::add(sum, aie::sub(Sums(x), pivot));
    // BF16 products are exact in fp32, so (x - pivot)^2 cancels without error where it is small.
    squares = aie::add(squares, aie::mac(aie::msc(pivotSquared, twicePivot, x), x, x));
  }
  state.sum = aie::add(state.sum, bothPixels(sum));
  state.squares = aie::add(state.squares, bothPixels(squares));

  // The first pixel may be an outlier, so the pivot moves to the mean whenever the count doubles.
  const int32_t before = state.count;
  state.count += __builtin_popcount(visiblePixels);
  if ((before ^ state.count) > before)
    state.movePivot(rounded(aie::add(widened(state.pivot), state.meanAbovePivot())));
  state.storeAt(moments);
}

void mergeMoments(Address moments, Address more) {
  const Moments state = Moments::at(moments);
  Moments merged = Moments::at(more);
  if (state.count != 0) {
    merged.movePivot(state.pivot);
    merged.count += state.count;
    merged.sum = aie::add(merged.sum, state.sum);
    merged.squares = aie::add(merged.squares, state.squares);
  }
  merged.storeAt(moments);
}

void poolGroups(Address moments, int32_t channels, int32_t groupChannels) {
  platform::require(groupChannels > 0, "a group must have channels");
  const Address end = moments + (channels + kPlaneChannels - 1) / kPlaneChannels * kMomentsBytes;
  const Floats share = reciprocalOf(groupChannels);
  for (Address plane = moments; plane < end; plane += kMomentsBytes) {
    const Moments state = Moments::at(plane);
    const Floats offset = state.meanAbovePivot();
    const Floats mean = aie::add(widened(state.pivot), offset);
    store(plane + kGroupMean, times(mean, share));
    store(plane + kChannelMean, mean);
    store(plane + kVariance,
          aie::sub(times(state.squares, reciprocalOf(state.count)), times(offset, offset)));
  }
  sumOverGroups(moments + kGroupMean, channels, groupChannels);
  for (Address plane = moments; plane < end; plane += kMomentsBytes) {
    const Floats apart =
        aie::sub(load<Floats>(plane + kChannelMean), load<Floats>(plane + kGroupMean));
    store(plane + kVariance,
          times(aie::add(load<Floats>(plane + kVariance), times(apart, apart)), share));
  }
  sumOverGroups(moments + kVariance, channels, groupChannels);
}

void normTable(Address table, Address pooled, Address normWeights, int32_t epsilon) {
  const Floats variance =
      aie::add(load<Floats>(pooled + kVariance),
               aie::broadcast<int32_t, kPlaneChannels>(epsilon).cast_to<float>());
  // Nobody has published the accuracy of invsqrt, so a Newton step follows it.
  const Floats guess = aie::invsqrt(variance);
  const Floats excess = times(times(variance, guess), times(guess, all(0.5F)));
  const Floats inverseDeviation = times(guess, aie::sub(all(1.5F), excess));

  const Floats gamma = widened(load<Pixel>(normWeights + offsetof(NormWeights, gamma)));
  const Floats beta = widened(load<Pixel>(normWeights + offsetof(NormWeights, beta)));
  const Floats scale = times(gamma, inverseDeviation);
  const Pixel high = rounded(scale);
  const Pixel low = rounded(aie::sub(scale, widened(high)));
  // The shift uses the scale as it was rounded, so that the mean cancels.
  const Floats applied = aie::add(widened(high), widened(low));
  store(table + offsetof(AffineTable, scaleHigh), high);
  store(table + offsetof(AffineTable, scaleLow), low);
  store(table + offsetof(AffineTable, shift),
        aie::sub(beta, times(load<Floats>(pooled + kGroupMean), applied)));
}

} // namespace npuvae::core::kernels
