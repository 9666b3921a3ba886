// GroupNorm's statistics. Sums are taken about a pivot near each channel's mean, so the variance
// survives a mean that is far from zero. The arithmetic works on memory, through a few functions
// that are never inlined.
#include "npu_kernels/lanes.h"

#include <bit>
#include <cstddef>

namespace npuvae::core::kernels {
namespace {

struct Moments {
  Floats sum;
  Floats squares;
  Pixel pivot;
  int32_t count;
};

/// What poolGroups puts in the place of a plane's moments.
struct Pooled {
  Floats groupMean;
  Floats variance;
  Floats channelMean;
};

static_assert(sizeof(Moments) <= kMomentsBytes && sizeof(Pooled) == kMomentsBytes);
static_assert(offsetof(Moments, squares) == offsetof(Pooled, variance));

constexpr int32_t kPivotOffset = offsetof(Moments, pivot);

/// Others have measured the error of inv as 1e-7 at most.
Floats reciprocalOf(int32_t count) {
  return splatFloats(aie::inv(aie::to_float(count)));
}

[[gnu::noinline]] void findMean(Floats &mean, const Moments &moments) {
  mean = widened(moments.pivot);
  multiplyAdd(mean, moments.sum, reciprocalOf(moments.count), mean);
}

/// Takes the sums about `to`. They agree with the new pivot only if that is exact in BF16.
[[gnu::noinline]] void movePivot(Moments &moments, const Floats &to) {
  const Floats shift = aie::sub(widened(moments.pivot), to);
  const Floats count = splatFloats(aie::to_float(moments.count));
  multiplyAdd(moments.squares, shift, moments.sum, moments.squares);
  multiplyAdd(moments.sum, shift, count, moments.sum);
  multiplyAdd(moments.squares, shift, moments.sum, moments.squares);
  // Last, since Peano is reported to let a store overtake a load whose value is still unused.
  moments.pivot = rounded(to);
}

/// Replaces one field of each channel by its sum over the channel's group.
[[gnu::noinline]] void sumOverGroups(Address field, int32_t channels, int32_t groupChannels) {
  const auto of = [&](uint32_t channel) -> float & {
    return platform::objectAt<float>(field + channel / kPlaneChannels * kMomentsBytes +
                                     channel % kPlaneChannels * 4);
  };
  int32_t read = 0, written = 0;
  do {
    // The scalar unit would need a library routine to add floats.
    Sums totals = aie::zeros<accfloat, kPlaneChannels>();
    platform::repeatCompactly(groupChannels,
                              [&] { totals = aie::add(totals, Sums(splatFloats(of(read++)))); });
    const float total = totals.to_vector<float>().get(0);
    platform::repeatCompactly(groupChannels, [&] { of(written++) = total; });
  } while (read < channels);
}

} // namespace

void gatherMoments(Address moments, Address piece, int32_t visiblePixels) {
  if (visiblePixels == 0)
    return;
  auto &state = platform::objectAt<Moments>(moments);
  const uint32_t before = state.count;
  const int32_t count = __builtin_popcount(visiblePixels);
  state.count += count;

  // These need no pivot. Where a mean is far from zero, the values share their exponent, and then
  // fp32 holds the sums of 32 of them and of their squares exactly.
  Sums sum = aie::zeros<accfloat, kPlaneChannels>();
  Sums squares = sum;
  const Pixel one = splat(1.0F);
  platform::repeatPipelined<kPiecePixels>(
      {.from = pointerTo(piece)},
      [](LoopPointers &at, Sums &sum, Sums &squares, const Pixel &one) {
        const auto x = loadNext<Pixel>(at.from);
        sum = aie::mac(sum, x, one);
        squares = aie::mac(squares, x, x);
      },
      sum, squares, one);

  // About a pivot p, the sum is d = sum - count * p, and the squares lose p * (sum + d).
  const Address firstPixel = piece + __builtin_ctz(visiblePixels) * kPixelBytes;
  const auto pivot = load<Pixel>(before == 0 ? firstPixel : moments + kPivotOffset);
  state.pivot = pivot;
  const Sums aboutPivot = aie::msc(sum, pivot, rounded(splatFloats(aie::to_float(count))));
  const Sums both = aie::add(sum, aboutPivot);
  const Pixel high = rounded(both);
  squares = aie::msc(aie::msc(squares, pivot, high), pivot, restOf(both, high));
  state.sum = aie::add(aboutPivot, state.sum).to_vector<float>();
  state.squares = aie::add(squares, state.squares).to_vector<float>();

  // The first pixel may be an outlier, so the pivot moves to the mean after one piece, and again
  // whenever the count has grown 256-fold.
  const auto magnitudeOf = [](uint32_t pixels) {
    return static_cast<uint32_t>(std::countl_zero(pixels / kPiecePixels)) / 8;
  };
  if (magnitudeOf(before) != magnitudeOf(state.count)) {
    Floats mean;
    findMean(mean, state);
    mean = widened(rounded(mean));
    movePivot(state, mean);
  }
}

void mergeMoments(Address moments, Address more) {
  auto &state = platform::objectAt<Moments>(moments);
  auto &other = platform::objectAt<Moments>(more);
  const auto pivot = load<Pixel>((state.count == 0 ? more : moments) + kPivotOffset);
  state.pivot = pivot;
  state.count += other.count;
  movePivot(other, widened(pivot));
  state.sum = aie::add(state.sum, other.sum);
  state.squares = aie::add(state.squares, other.squares);
}

void poolGroups(Address moments, int32_t channels, int32_t groupChannels) {
  platform::require(groupChannels > 0, "a group must have channels");
  const Floats zero = splatFloats(0);
  const Floats perChannel = reciprocalOf(groupChannels);
  const Floats perPixel = reciprocalOf(platform::objectAt<Moments>(moments).count);
  const auto eachPlane = [&](const auto &use) {
    Address plane = moments;
    repeat(channels, kPlaneChannels, [&](int32_t) {
      use(platform::objectAt<Moments>(plane), platform::objectAt<Pooled>(plane));
      plane += kMomentsBytes;
    });
  };
  eachPlane([&](Moments &state, Pooled &pooled) {
    Floats mean;
    findMean(mean, state);
    movePivot(state, mean);
    pooled.channelMean = aie::add(mean, zero);
    multiplyAdd(pooled.groupMean, mean, perChannel, zero);
  });
  sumOverGroups(moments + offsetof(Pooled, groupMean), channels, groupChannels);
  eachPlane([&](const Moments &state, Pooled &pooled) {
    const Floats apart = aie::sub(pooled.channelMean, pooled.groupMean);
    multiplyAdd(pooled.variance, state.squares, perPixel, zero);
    multiplyAdd(pooled.variance, apart, apart, pooled.variance);
    multiplyAdd(pooled.variance, pooled.variance, perChannel, zero);
  });
  sumOverGroups(moments + offsetof(Pooled, variance), channels, groupChannels);
}

void normTable(Address table, Address pooled, Address normWeights, int32_t epsilon) {
  auto &[mean, variance, inverseRoot] = platform::objectAt<Pooled>(pooled);
  variance = aie::add(variance, splatFloatBits(epsilon));
  const auto *square = reinterpret_cast<const float *>(&variance);
  auto *root = reinterpret_cast<float *>(&inverseRoot);
  platform::repeatCompactly(kPlaneChannels, [&] { *root++ = aie::invsqrt(*square++); });

  // Nobody has published the accuracy of invsqrt, so a Newton step from its first 8 bits follows:
  // scale = gamma * guess * (1.5 - variance * guess * guess / 2).
  const Pixel guess = rounded(inverseRoot);
  const auto weights = [&](int32_t field) -> const Floats & {
    return platform::objectAt<Floats>(normWeights + field);
  };
  const Floats zero = splatFloats(0);
  Floats scale = widened(guess);
  multiplyAdd(scale, scale, weights(offsetof(NormWeights, gamma)), zero);
  const Pixel minusHalf = rounded(aie::mul(guess, splat(-0.5F)));
  multiplyAdd(variance, variance, aie::mul(guess, minusHalf).to_vector<float>(), splatFloats(1.5F));
  multiplyAdd(scale, scale, variance, zero);

  const Pixel high = rounded(scale);
  const Pixel low = restOf(Sums(scale), high);
  store(table + offsetof(AffineTable, scaleHigh), high);
  store(table + offsetof(AffineTable, scaleLow), low);
  // The shift uses the scale as it was rounded, so that the mean cancels.
  scale = aie::sub(aie::sub(Sums(zero), high), low).to_vector<float>();
  auto &shift = platform::objectAt<Floats>(table + offsetof(AffineTable, shift));
  multiplyAdd(shift, mean, scale, weights(offsetof(NormWeights, beta)));
}

} // namespace npuvae::core::kernels
