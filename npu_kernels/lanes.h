// The vector shapes that the kernels share.
#pragma once

#include "npu_kernels/core_abi.h"
#include "npu_kernels/kernels.h"

#include <aie_api/aie.hpp>
#include <core_platform.h>

namespace npuvae::core::kernels {

/// The width of the multiplier: two pixels of a plane, or a square of 8 pixels by 8 channels.
constexpr unsigned kLanes = 64;
constexpr int32_t kPairBytes = 2 * kPixelBytes;

/// A group is 8 pixels of a plane: four squares.
constexpr int32_t kPieceGroups = kPiecePixels / kOperandRows;
constexpr int32_t kGroupBytes = kOperandRows * kPixelBytes;
constexpr int32_t kSumsSquareBytes = 4 * kLanes;
constexpr int32_t kSumsGroupBytes = kPlaneBlocks * kSumsSquareBytes;

using Pixel = aie::vector<bfloat16, kPlaneChannels>;
using Floats = aie::vector<float, kPlaneChannels>;
using Bf16s = aie::vector<bfloat16, kLanes>;
using Sums = aie::accum<accfloat, kLanes>;

template <typename Vector>
Vector load(Address address) {
  return aie::load_v<Vector::size()>(platform::pointerTo<typename Vector::value_type>(address));
}

template <typename Vector>
void store(Address address, const Vector &value) {
  aie::store_v(platform::pointerTo<typename Vector::value_type>(address), value);
}

/// One block of channels from each pixel of a BF16 group.
inline Bf16s loadSquare(Address group, int32_t block) {
  const auto half = [&](Address pixels) {
    const auto [low, high] =
        aie::interleave_unzip(load<Bf16s>(pixels), load<Bf16s>(pixels + kPairBytes), 16);
    return block < 2 ? low : high;
  };
  const auto [even, odd] = aie::interleave_unzip(half(group), half(group + 2 * kPairBytes), 8);
  return block % 2 == 0 ? even : odd;
}

inline Sums loadSums(Address address) {
  return Sums(load<aie::vector<float, kLanes>>(address));
}

inline void storeSums(Address address, const Sums &sums) {
  store(address, sums.to_vector<float>());
}

template <unsigned Lanes>
aie::vector<bfloat16, Lanes> rounded(const aie::accum<accfloat, Lanes> &sums) {
  return sums.template to_vector<bfloat16>();
}

inline Floats widened(const Pixel &pixel) {
  return aie::accum<accfloat, kPlaneChannels>(pixel).to_vector<float>();
}

inline Pixel rounded(const Floats &values) {
  return rounded(aie::accum<accfloat, kPlaneChannels>(values));
}

inline Bf16s splat(float exactInBf16) {
  return aie::broadcast<bfloat16, kLanes>(bfloat16(exactInBf16));
}

inline Bf16s splatBits(int32_t bits) {
  return aie::broadcast<int16_t, kLanes>(static_cast<int16_t>(bits)).cast_to<bfloat16>();
}

inline Sums splatSums(float value) {
  return Sums(aie::broadcast<float, kLanes>(value));
}

/// `count` ones, for any count.
inline uint32_t lowBits(int32_t count) {
  if (count <= 0)
    return 0;
  return count >= 32 ? ~0U : (1U << count) - 1;
}

/// The lanes of a pair of pixels that hold real channels.
inline aie::mask<kLanes> realLanes(int32_t channels) {
  return aie::mask<kLanes>::from_uint32(lowBits(channels), lowBits(channels));
}

/// Replaces each pair of pixels by compute(pair, its offset in the piece).
template <typename Compute>
void updatePairs(Address piece, const Compute &compute) {
  for (int32_t offset = 0; offset < kPieceBytes; offset += kPairBytes)
    store(piece + offset, compute(load<Bf16s>(piece + offset), offset));
}

inline void overwriteHiddenPixels(Address piece, int32_t visiblePixels, const Pixel &value) {
  for (uint32_t hidden = ~visiblePixels; hidden != 0; hidden >>= 1, piece += kPixelBytes)
    if ((hidden & 1) != 0)
      store(piece, value);
}

} // namespace npuvae::core::kernels
