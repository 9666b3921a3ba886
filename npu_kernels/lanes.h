// The vector shapes that the kernels share.
#pragma once

#include "device/core_abi.h"
#include "npu_kernels/kernels.h"

#include <aie_api/aie.hpp>
#include <core_platform.h>

namespace npuvae::core::kernels {

/// The matrix unit's operand is a square of 8 pixels by 8 channels: two bricks, 4 pixels apart.
constexpr unsigned kSquareLanes = kOperandRows * kBlockChannels;
constexpr int32_t kBrickPixels = 4;
constexpr int32_t kPieceSquares = kPiecePixels * kPlaneChannels / kSquareLanes;

// Each holds a pixel or a brick. Twice the lanes would double the moves in a loop's code, and leave
// no registers for its constants.
using Pixel = aie::vector<bfloat16, kPlaneChannels>;
using Floats = aie::vector<float, kPlaneChannels>;
using Sums = aie::accum<accfloat, kPlaneChannels>;
using Lanes = aie::mask<kPlaneChannels>;
constexpr int32_t kFloatsBytes = 2 * kPixelBytes;
/// Sums have 4 pixels in a row of bricks.
constexpr int32_t kBrickRows = kPiecePixels / kBrickPixels;
constexpr int32_t kBrickRowBytes = kPlaneBlocks * kFloatsBytes;

/// A loop steps a pointer, which loads and stores do by themselves. An address would cost a sum and
/// a move at each use.
using Pointer = char *;

inline Pointer pointerTo(Address address) {
  return platform::pointerTo<char>(address);
}

template <typename Vector>
Vector load(const char *from) {
  return aie::load_v<Vector::size()>(reinterpret_cast<const typename Vector::value_type *>(from));
}

template <typename Vector>
void store(Pointer to, const Vector &value) {
  aie::store_v(reinterpret_cast<typename Vector::value_type *>(to), value);
}

template <typename Vector>
Vector load(Address address) {
  return load<Vector>(pointerTo(address));
}

template <typename Vector>
void store(Address address, const Vector &value) {
  store(pointerTo(address), value);
}

template <typename Vector>
constexpr int32_t kBytesOf = Vector::size() * sizeof(typename Vector::value_type);

/// These two leave the pointer after the vector.
template <typename Vector>
Vector loadNext(Pointer &from) {
  from += kBytesOf<Vector>;
  return load<Vector>(from - kBytesOf<Vector>);
}

template <typename Vector>
void storeNext(Pointer &to, const Vector &value) {
  store(to, value);
  to += kBytesOf<Vector>;
}

/// The constants of a pipelined loop, as the members of a struct in memory.
template <typename Struct>
struct Constants {
  Pointer pointer;

  template <typename Vector>
  Vector operator[](Vector Struct::*member) const {
    return load<Vector>(addressOf(member));
  }

  template <typename Vector>
  void set(Vector Struct::*member, const Vector &value) const {
    store(addressOf(member), value);
  }

private:
  template <typename Vector>
  Pointer addressOf(Vector Struct::*member) const {
    return reinterpret_cast<Pointer>(&(reinterpret_cast<Struct *>(pointer)->*member));
  }
};

inline Pixel rounded(const Sums &sums) {
  return sums.to_vector<bfloat16>();
}

inline Floats widened(const Pixel &pixel) {
  return Sums(pixel).to_vector<float>();
}

inline Pixel rounded(const Floats &values) {
  return rounded(Sums(values));
}

/// One fp32 product takes some 30 instructions, so all share this code.
[[gnu::noinline]] inline void multiplyAdd(Floats &to, const Floats &a, const Floats &b,
                                          const Floats &addend) {
  to = aie::add(aie::mul(a, b), Sums(addend)).to_vector<float>();
}

inline Pixel splat(float exactInBf16) {
  return aie::broadcast<bfloat16, kPlaneChannels>(bfloat16(exactInBf16));
}

inline Pixel splatBits(int32_t bits) {
  return aie::broadcast<int16_t, kPlaneChannels>(static_cast<int16_t>(bits)).cast_to<bfloat16>();
}

inline Floats splatFloats(float value) {
  return aie::broadcast<float, kPlaneChannels>(value);
}

inline Floats splatFloatBits(int32_t bits) {
  return aie::broadcast<int32_t, kPlaneChannels>(bits).cast_to<float>();
}

inline Sums splatSums(float value) {
  return Sums(splatFloats(value));
}

/// Calls body(0), body(step) and so on below `end`, which is positive: a loop that may run no round
/// needs a jump around it.
template <typename Body>
[[gnu::always_inline]] inline void repeat(int32_t end, int32_t step, const Body &body) {
  platform::require(end > 0, "a kernel's count must be positive");
  int32_t at = 0;
  do
    body(at);
  while ((at += step) < end);
}

/// `count` ones, for any count.
inline uint32_t lowBits(int32_t count) {
  if (count <= 0)
    return 0;
  return count >= 32 ? ~0U : (1U << count) - 1;
}

/// Replaces each pixel, in order, by compute(pixel). The loop is small and slow.
template <typename Compute>
void updatePixelsCompactly(Address piece, const Compute &compute) {
  Pointer at = pointerTo(piece);
  platform::repeatCompactly(kPiecePixels, [&] { storeNext(at, compute(load<Pixel>(at))); });
}

/// Turns 4 pixels into 4 bricks, or the other way round. `vector(i)` gives each of the four, and
/// `use` gets the results in order.
template <typename Vector, typename Use>
void useRegrouped(const Vector &vector, const Use &use) {
  const auto [evenFront, oddFront] = aie::interleave_unzip(vector(0), vector(1), kBlockChannels);
  const auto [evenBack, oddBack] = aie::interleave_unzip(vector(2), vector(3), kBlockChannels);
  const auto [first, third] = aie::interleave_unzip(evenFront, evenBack, kBlockChannels);
  const auto [second, fourth] = aie::interleave_unzip(oddFront, oddBack, kBlockChannels);
  use(first);
  use(second);
  use(third);
  use(fourth);
}

template <typename Vector>
void storeRegrouped(Pointer &to, const Vector &vector) {
  useRegrouped(vector, [&](const Pixel &result) { storeNext(to, result); });
}

/// What is left of a value when it has been rounded to `high`.
inline Pixel restOf(const Sums &value, const Pixel &high) {
  return rounded(aie::sub(value, high));
}

} // namespace npuvae::core::kernels
