// The stand-in's registers: vectors, masks and accumulators, with loads, stores and shuffles.
#pragma once

#include "npu_kernels/host/host_core.h"
#include "support/bf16.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <type_traits>
#include <utility>

struct bfloat16 {
  uint16_t bits;

  bfloat16() = default;
  constexpr explicit bfloat16(float value) : bits(npuvae::Bf16::from(value).bits) {}
  constexpr operator float() const { return npuvae::Bf16{bits}.toFloat(); }
};

struct accfloat;
struct bfp16ebs8;

namespace aie {

enum class rounding_mode : uint8_t { floor = 0, symmetric_floor = 2, conv_even = 12 };

inline void set_rounding(rounding_mode mode) {
  npuvae::core::HostCore::current().rounding = static_cast<npuvae::Rounding>(mode);
}

namespace detail {

inline npuvae::core::Work &work() {
  return npuvae::core::HostCore::current().work;
}

/// The 512-bit registers that hold N lanes of T.
template <typename T, unsigned N>
constexpr int64_t kRegistersFor = (sizeof(T) * N + 63) / 64;

} // namespace detail

template <typename T, unsigned N>
struct vector {
  using value_type = T;

  std::array<T, N> lanes;

  static constexpr unsigned size() { return N; }

  template <typename Lane>
  static vector generate(const Lane &lane) {
    vector result;
    for (unsigned i = 0; i < N; ++i)
      result.lanes[i] = lane(i);
    return result;
  }

  template <typename U>
  auto cast_to() const {
    return std::bit_cast<vector<U, N * sizeof(T) / sizeof(U)>>(*this);
  }

  T get(unsigned index) const {
    ++detail::work().moves;
    return lanes[index];
  }

  template <unsigned M>
  vector<T, M> grow_replicate() const {
    detail::work().moves += detail::kRegistersFor<T, M>;
    vector<T, M> result;
    for (unsigned first = 0; first < M; first += N)
      std::copy(lanes.begin(), lanes.end(), &result.lanes[first]);
    return result;
  }
};

template <unsigned N>
struct mask {
  /// All ones or all zeros, as wide as the lanes that they select.
  vector<int16_t, N> set;

  template <typename... Words>
    requires(32 * sizeof...(Words) == N)
  static mask from_uint32(Words... lowestFirst) {
    const std::array<uint32_t, N / 32> words{lowestFirst...};
    return {vector<int16_t, N>::generate(
        [&](unsigned i) { return -int(words[i / 32] >> i % 32 & 1); })};
  }

  bool empty() const { return set.lanes == decltype(set.lanes){}; }

  mask operator~() const {
    return {vector<int16_t, N>::generate([&](unsigned i) { return ~set.lanes[i]; })};
  }

  mask operator&(const mask &other) const {
    return {vector<int16_t, N>::generate(
        [&](unsigned i) { return set.lanes[i] & other.set.lanes[i]; })};
  }
};

template <typename T, unsigned N>
struct block_vector;

template <typename Tag, unsigned N>
struct accum {
  static_assert(std::is_same_v<Tag, accfloat>);

  alignas(std::min<size_t>(N * sizeof(float), 64)) vector<float, N> values;

  accum() = default;

  template <typename T>
  explicit accum(const vector<T, N> &from)
      : values(vector<float, N>::generate([&](unsigned i) -> float { return from.lanes[i]; })) {
    if constexpr (std::is_same_v<T, bfloat16>)
      detail::work().moves += detail::kRegistersFor<T, N>;
  }

  template <unsigned M>
  accum<Tag, M> extract(unsigned index) const {
    return std::bit_cast<std::array<accum<Tag, M>, N / M>>(*this)[index];
  }

  /// Narrows in the core's current rounding mode.
  template <typename T>
  auto to_vector() const {
    npuvae::core::Work &work = detail::work();
    work.resultsAwaited += std::exchange(work.resultIsPending, false) ? 1 : 0;
    if constexpr (!std::is_same_v<T, float>)
      work.narrowings += detail::kRegistersFor<bfloat16, N>;
    if constexpr (std::is_same_v<T, float>)
      return values;
    else if constexpr (std::is_same_v<T, bfloat16>)
      return toBf16(npuvae::core::HostCore::current().rounding);
    else
      return block_vector<T, N>::encode(values, npuvae::core::HostCore::current().rounding);
  }

private:
  vector<bfloat16, N> toBf16(npuvae::Rounding rounding) const {
    if (rounding == npuvae::Rounding::NearestEven)
      return vector<bfloat16, N>::generate([&](unsigned i) { return bfloat16(values.lanes[i]); });
    return vector<bfloat16, N>::generate([&](unsigned i) {
      const auto bits = std::bit_cast<uint32_t>(values.lanes[i]);
      const bool away = rounding == npuvae::Rounding::Floor && values.lanes[i] < 0;
      return std::bit_cast<bfloat16>(static_cast<uint16_t>((bits + (away ? 0xFFFF : 0)) >> 16));
    });
  }
};

namespace detail {

/// The core ignores the low address bits of a load or store instead of faulting.
template <typename Vector>
std::byte *vectorAt(const void *pointer, std::array<int32_t, npuvae::core::kBanks> &accesses) {
  const auto &core = npuvae::core::HostCore::current();
  const int64_t address = core.addressOf(pointer);
  std::byte *bytes =
      core.checkedAccess(address, sizeof(Vector), std::min<size_t>(sizeof(Vector), 64));
  accesses[address / npuvae::core::kBankBytes] += kRegistersFor<Vector, 1>;
  return bytes;
}

} // namespace detail

template <unsigned N, typename T>
vector<T, N> load_v(const T *pointer) {
  vector<T, N> result;
  std::memcpy(&result, detail::vectorAt<vector<T, N>>(pointer, detail::work().loads),
              sizeof(result));
  return result;
}

template <typename T, unsigned N>
void store_v(T *pointer, const vector<T, N> &value) {
  std::memcpy(detail::vectorAt<vector<T, N>>(pointer, detail::work().stores), &value,
              sizeof(value));
}

template <typename T, unsigned N>
vector<T, N> broadcast(T value) {
  ++detail::work().broadcasts;
  return vector<T, N>::generate([&](unsigned) { return value; });
}

template <typename T, unsigned N>
auto zeros() {
  if constexpr (std::is_same_v<T, accfloat>)
    return accum<T, N>(broadcast<float, N>(0));
  else
    return broadcast<T, N>(T(0));
}

template <typename T, unsigned N>
vector<T, 2 * N> concat(const vector<T, N> &low, const vector<T, N> &high) {
  return std::bit_cast<vector<T, 2 * N>>(std::array{low, high});
}

template <unsigned N>
accum<accfloat, 2 * N> concat(const accum<accfloat, N> &low, const accum<accfloat, N> &high) {
  return accum<accfloat, 2 * N>(concat(low.values, high.values));
}

/// `v` from lane `count` on, then the start of `fill`.
template <typename T, unsigned N>
vector<T, N> shuffle_down_fill(const vector<T, N> &v, const vector<T, N> &fill, unsigned count) {
  detail::work().moves += detail::kRegistersFor<T, N>;
  return vector<T, N>::generate(
      [&](unsigned i) { return i + count < N ? v.lanes[i + count] : fill.lanes[i + count - N]; });
}

/// Chunks of `a` and `b` in turn.
template <typename T, unsigned N>
auto interleave_zip(const vector<T, N> &a, const vector<T, N> &b, unsigned chunk) {
  detail::work().moves += 2 * detail::kRegistersFor<T, N>;
  std::array<vector<T, N>, 2> halves;
  for (unsigned to = 0; to < 2 * N; to += chunk)
    std::copy_n(&(to / chunk % 2 == 0 ? a : b).lanes[to / chunk / 2 * chunk], chunk,
                &halves[to / N].lanes[to % N]);
  return std::pair(halves[0], halves[1]);
}

/// The even chunks of `a` then `b`, and the odd ones.
template <typename T, unsigned N>
auto interleave_unzip(const vector<T, N> &a, const vector<T, N> &b, unsigned chunk) {
  detail::work().moves += 2 * detail::kRegistersFor<T, N>;
  std::array<vector<T, N>, 2> parts;
  for (unsigned from = 0; from < 2 * N; from += chunk)
    std::copy_n(&(from < N ? a : b).lanes[from % N], chunk,
                &parts[from / chunk % 2].lanes[from / chunk / 2 * chunk]);
  return std::pair(parts[0], parts[1]);
}

template <typename T, unsigned N>
vector<T, N> transpose(const vector<T, N> &v, unsigned rows, unsigned columns) {
  detail::work().moves += 2 * detail::kRegistersFor<T, N>;
  return vector<T, N>::generate([&](unsigned i) { return v.lanes[i % rows * columns + i / rows]; });
}

/// `b` where the mask is set, else `a`.
template <unsigned N>
vector<bfloat16, N> select(const vector<bfloat16, N> &a, const vector<bfloat16, N> &b,
                           const mask<N> &where) {
  detail::work().moves += detail::kRegistersFor<bfloat16, N>;
  return vector<uint16_t, N>::generate([&](unsigned i) {
           return (a.lanes[i].bits & ~where.set.lanes[i]) | (b.lanes[i].bits & where.set.lanes[i]);
         })
      .template cast_to<bfloat16>();
}

} // namespace aie
