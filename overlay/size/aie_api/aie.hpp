// A stand-in for AMD's AIE API that computes nothing: each call is the machine operations that
// AMD's implementation takes on AIE2P. To add a call, list its operations as its neighbours do.
#pragma once

#include "../operations.h"

#include <cstdint>
#include <stddef.h>
#include <type_traits>
#include <utility>

// AMD's functions are always inlined too.
#pragma clang attribute push(__attribute__((always_inline)), apply_to = function)

struct bfloat16 {
  uint16_t bits;

  bfloat16() = default;
  constexpr explicit bfloat16(float value)
      : bits((__builtin_bit_cast(uint32_t, value) + 0x7FFF +
              (__builtin_bit_cast(uint32_t, value) >> 16 & 1)) >>
             16) {}
  constexpr operator float() const { return __builtin_bit_cast(float, uint32_t{bits} << 16); }
};

struct accfloat;
struct bfp16ebs8;

/// A walk of the address unit takes five registers, and two counters.
struct dims_3d_t {
  int registers;
  int counts = sizing::move<2, "counters", int>();

  dims_3d_t(unsigned num1, int inc1, unsigned num2, int inc2, int inc3)
      : registers(sizing::move<5, "walk", int>(num1, inc1, num2, inc2, inc3)) {}
};

inline char *add_3d_byte(char *pointer, dims_3d_t &walk) {
  walk.counts = sizing::byproduct<0, "counted", int>(walk.registers, walk.counts);
  return pointer + walk.counts;
}

inline void acquire_greater_equal(unsigned lock, unsigned value) {
  sizing::control<1, "acquire">(lock, value);
}

inline void release(unsigned lock, int value) {
  sizing::control<1, "release">(lock, value);
}

namespace aie {

using sizing::kRegisters;
using sizing::Name;

enum class rounding_mode : uint8_t { floor = 0, symmetric_floor = 2, conv_even = 12 };

inline void set_rounding(rounding_mode) {
  sizing::control<1, "rounding">();
}

namespace detail {

// Products, fp32 sums and shuffles take their mode from a scalar register.
constexpr int kProductMode = 0x33C;
constexpr int kSumMode = 0x3C;
constexpr int kMatrixMode = 0x30C;

/// The words of `a` then `b`, from `First` on, going round after `Period` of them.
template <typename Bits, unsigned First, unsigned Period>
Bits words(auto a, auto b) {
  return [&]<unsigned... I>(std::integer_sequence<unsigned, I...>) {
    return __builtin_shufflevector(a, b, (First + I % Period)...);
  }(std::make_integer_sequence<unsigned, sizeof(Bits) / 4>());
}

template <typename Bits, unsigned Index = 0>
Bits part(auto whole, unsigned index) {
  constexpr unsigned kWords = sizeof(Bits) / 4;
  if constexpr ((Index + 1) * sizeof(Bits) < sizeof(whole))
    if (index != Index)
      return part<Bits, Index + 1>(whole, index);
  return words<Bits, Index * kWords, kWords>(whole, whole);
}

} // namespace detail

template <typename T, unsigned N>
struct vector {
  using value_type = T;
  using Bits = sizing::VectorBits<sizeof(T) * N>;

  Bits bits;

  static constexpr unsigned size() { return N; }

  /// The result of `Each` instructions of the move unit for each register.
  template <Name Operation, unsigned Each = 1>
  static vector moved(auto... operands) {
    return {sizing::move<Each * kRegisters<T, N>, Operation, Bits>(operands...)};
  }

  template <typename U>
  vector<U, N * sizeof(T) / sizeof(U)> cast_to() const {
    return {bits};
  }

  template <unsigned M>
  vector<T, M> extract(unsigned index) const {
    return {detail::part<typename vector<T, M>::Bits>(bits, index)};
  }

  /// One instruction fills the first register, and one copies it to each of the others.
  template <unsigned M>
  vector<T, M> grow_replicate() const {
    return vector<T, M>::template moved<"replicate">(bits);
  }

  T get(unsigned index) const {
    using Lane = std::conditional_t<sizeof(T) == 4, int32_t, int16_t>;
    return __builtin_bit_cast(T, sizing::move<1, "get", Lane>(bits, index));
  }

  T operator[](unsigned index) const { return get(index); }
};

/// A scalar register for each 32 lanes.
template <unsigned N>
struct mask {
  uint32_t low;
  uint32_t high;

  static mask from_uint32(uint32_t low, uint32_t high = 0) { return {low, high}; }
  bool empty() const { return (low | high) == 0; }
  mask operator~() const { return {~low, N > 32 ? ~high : 0}; }
  mask operator&(const mask &other) const { return {low & other.low, high & other.high}; }
  mask operator|(const mask &other) const { return {low | other.low, high | other.high}; }
};

template <typename T, unsigned N>
struct block_vector {
  sizing::VectorBits<64> bits;
};

template <typename Tag, unsigned N>
struct accum {
  using Bits = sizing::AccumulatorBits<4 * N>;

  Bits bits;

  accum() = default;
  explicit accum(Bits bits) : bits(bits) {}
  explicit accum(const vector<float, N> &from) : bits(Bits(from.bits)) {}
  explicit accum(const vector<bfloat16, N> &from)
      : bits(sizing::move<kRegisters<bfloat16, N>, "widen", Bits>(from.bits)) {}

  /// The result of one instruction of the vector unit.
  template <Name Operation>
  static accum computed(auto... operands) {
    return accum(sizing::vector<(N + 63) / 64, Operation, Bits>(operands...));
  }

  template <unsigned M>
  accum<Tag, M> extract(unsigned index) const {
    return accum<Tag, M>(detail::part<typename accum<Tag, M>::Bits>(bits, index));
  }

  template <typename T>
  auto to_vector() const {
    if constexpr (std::is_same_v<T, float>)
      return vector<T, N>{typename vector<T, N>::Bits(bits)};
    else if constexpr (std::is_same_v<T, bfloat16>)
      return vector<T, N>{
          sizing::convert<kRegisters<T, N>, "narrow", typename vector<T, N>::Bits>(bits)};
    else
      return block_vector<T, N>{sizing::convert<1, "encode", sizing::VectorBits<64>>(bits)};
  }
};

template <unsigned N>
using Sums = accum<accfloat, N>;

// Loads, stores and shuffles.

template <unsigned N, typename T>
vector<T, N> load_v(const T *pointer) {
  return {*reinterpret_cast<const vector<T, N>::Bits *>(pointer)};
}

template <typename T, unsigned N>
void store_v(T *pointer, const vector<T, N> &value) {
  *reinterpret_cast<vector<T, N>::Bits *>(pointer) = value.bits;
}

template <typename T, unsigned N>
vector<T, N> broadcast(T value) {
  using Lane = std::conditional_t<sizeof(T) == 4, int32_t, int16_t>;
  const auto one =
      sizing::move<1, "broadcast", sizing::VectorBits<64>>(__builtin_bit_cast(Lane, value));
  return {detail::words<typename vector<T, N>::Bits, 0, 16>(one, one)};
}

template <typename T, unsigned N>
auto zeros() {
  if constexpr (std::is_same_v<T, accfloat>)
    return Sums<N>::template computed<"clear">();
  else
    return broadcast<T, N>(T(0));
}

template <typename T, unsigned N>
vector<T, 2 * N> concat(const vector<T, N> &low, const vector<T, N> &high) {
  return {detail::words<typename vector<T, 2 * N>::Bits, 0, 2 * N>(low.bits, high.bits)};
}

template <unsigned N>
Sums<2 * N> concat(const Sums<N> &low, const Sums<N> &high) {
  return Sums<2 * N>(detail::words<typename Sums<2 * N>::Bits, 0, 2 * N>(low.bits, high.bits));
}

template <typename T, unsigned N>
vector<T, N> shuffle_down_fill(const vector<T, N> &v, const vector<T, N> &fill, unsigned count) {
  // Across two registers, an unknown count takes both candidates for each, and masks to choose.
  if (kRegisters<T, N> > 1 && !__builtin_constant_p(count))
    return vector<T, N>::template moved<"shift", 3>(v.bits, fill.bits,
                                                    sizing::scalar<6, "masks", int>(count));
  return vector<T, N>::template moved<"shift">(v.bits, fill.bits, count * sizeof(T));
}

template <typename T, unsigned N>
vector<T, N> shuffle_down_rotate(const vector<T, N> &v, unsigned count) {
  return shuffle_down_fill(v, v, count);
}

template <typename T, unsigned N>
vector<T, N> shuffle_down(const vector<T, N> &v, unsigned count) {
  return vector<T, N>::template moved<"shift down">(v.bits, count * sizeof(T));
}

template <typename T, unsigned N>
auto interleave_zip(const vector<T, N> &a, const vector<T, N> &b, unsigned chunk) {
  return std::pair(vector<T, N>::template moved<"zip">(a.bits, b.bits, 4 * chunk),
                   vector<T, N>::template moved<"zip">(a.bits, b.bits, 4 * chunk + 1));
}

template <typename T, unsigned N>
auto interleave_unzip(const vector<T, N> &a, const vector<T, N> &b, unsigned chunk) {
  return std::pair(vector<T, N>::template moved<"zip">(a.bits, b.bits, 4 * chunk + 2),
                   vector<T, N>::template moved<"zip">(a.bits, b.bits, 4 * chunk + 3));
}

template <typename T, unsigned N>
vector<T, N> transpose(const vector<T, N> &v, unsigned rows, unsigned) {
  return vector<T, N>::template moved<"transpose">(v.bits, rows, rows + 1);
}

template <typename T, unsigned N>
vector<T, N> select(const vector<T, N> &a, const vector<T, N> &b, const mask<N> &where) {
  if constexpr (sizeof(T) == 4 && N > 16)
    return vector<T, N>::template moved<"select">(a.bits, b.bits, where.low, where.low >> 16,
                                                  where.high, where.high >> 16);
  else if constexpr (N > 32)
    return vector<T, N>::template moved<"select">(a.bits, b.bits, where.low, where.high);
  else
    return vector<T, N>::template moved<"select">(a.bits, b.bits, where.low);
}

// Arithmetic in the move unit.

template <typename T>
concept Ordered = std::is_integral_v<T> || std::is_same_v<T, bfloat16>;

#define NPUVAE_LANE_BY_LANE(name, Lanes)                                                           \
  template <typename T, unsigned N>                                                                \
    requires Lanes<T>                                                                              \
  vector<T, N> name(const vector<T, N> &a, const vector<T, N> &b) {                                \
    return vector<T, N>::template moved<#name>(a.bits, b.bits);                                    \
  }                                                                                                \
  template <typename T, unsigned N>                                                                \
    requires Lanes<T>                                                                              \
  vector<T, N> name(T a, const vector<T, N> &b) {                                                  \
    return name(broadcast<T, N>(a), b);                                                            \
  }
NPUVAE_LANE_BY_LANE(add, std::is_integral_v)
NPUVAE_LANE_BY_LANE(sub, std::is_integral_v)
NPUVAE_LANE_BY_LANE(bit_and, std::is_integral_v)
NPUVAE_LANE_BY_LANE(bit_or, std::is_integral_v)
NPUVAE_LANE_BY_LANE(max, Ordered)
NPUVAE_LANE_BY_LANE(min, Ordered)
#undef NPUVAE_LANE_BY_LANE

template <typename T, unsigned N>
  requires std::is_integral_v<T>
vector<T, N> abs(const vector<T, N> &v) {
  return vector<T, N>::template moved<"abs">(v.bits);
}

template <Ordered T, unsigned N>
  requires(sizeof(T) == 2)
mask<N> lt(const vector<T, N> &a, const vector<T, N> &b) {
  return {sizing::move<1, "lt low", uint32_t>(a.bits, b.bits),
          N > 32 ? sizing::move<1, "lt high", uint32_t>(a.bits, b.bits) : 0};
}

/// Through an accumulator and back, with a shift register and a mode set for each way.
template <typename T, unsigned N>
vector<T, N> upshift(const vector<T, N> &v, unsigned shift) {
  const auto wide = sizing::move<kRegisters<T, N>, "up", sizing::AccumulatorBits<4 * N>>(
      v.bits, sizing::move<2, "up mode", int>(shift));
  return {sizing::convert<kRegisters<T, N>, "down", typename vector<T, N>::Bits>(
      wide, sizing::move<2, "down mode", int>(0))};
}

template <typename T, unsigned N>
vector<T, N> downshift(const vector<T, N> &v, unsigned shift) {
  return upshift(v, -shift);
}

// Arithmetic in the vector unit.

#define NPUVAE_SUM(name)                                                                           \
  template <unsigned N>                                                                            \
  Sums<N> name(const Sums<N> &a, const auto &b) {                                                  \
    return Sums<N>::template computed<#name>(a.bits, Sums<N>(b).bits, detail::kSumMode);           \
  }                                                                                                \
  template <unsigned N>                                                                            \
  vector<float, N> name(const vector<float, N> &a, const vector<float, N> &b) {                    \
    return name(Sums<N>(a), b).template to_vector<float>();                                        \
  }
NPUVAE_SUM(add)
NPUVAE_SUM(sub)
#undef NPUVAE_SUM

#define NPUVAE_PRODUCT(name, accumulating, sum)                                                    \
  template <unsigned N>                                                                            \
  Sums<N> name(const vector<bfloat16, N> &a, const vector<bfloat16, N> &b) {                       \
    return Sums<N>::template computed<#name>(a.bits, b.bits, detail::kProductMode);                \
  }                                                                                                \
  template <unsigned N>                                                                            \
  Sums<N> accumulating(const Sums<N> &c, const vector<bfloat16, N> &a,                             \
                       const vector<bfloat16, N> &b) {                                             \
    return Sums<N>::template computed<#accumulating>(c.bits, a.bits, b.bits,                       \
                                                     detail::kProductMode);                        \
  }                                                                                                \
  template <unsigned N>                                                                            \
  Sums<N> name(const vector<float, N> &a, const vector<float, N> &b) {                             \
    return detail::emulatedProduct<#name>(a, b);                                                   \
  }                                                                                                \
  template <unsigned N>                                                                            \
  Sums<N> accumulating(const Sums<N> &c, const vector<float, N> &a, const vector<float, N> &b) {   \
    return sum(c, mul(a, b));                                                                      \
  }

namespace detail {

/// There is no fp32 multiplier: each factor is split into three BF16 terms, and the nine products
/// are added up, 32 lanes at a time.
template <Name Operation, unsigned N>
Sums<N> emulatedProduct(const vector<float, N> &a, const vector<float, N> &b) {
  using Term = vector<bfloat16, N>;
  constexpr unsigned kPasses = (N + 31) / 32;
  const auto step = [](auto... operands) __attribute__((always_inline)) {
    return Sums<N>(
        sizing::vector<kPasses, Operation, typename Sums<N>::Bits>(operands.bits..., kSumMode));
  };
  Term terms[2][3];
#pragma unroll
  for (int factor = 0; factor < 2; ++factor) {
    Sums<N> rest(factor == 0 ? a : b);
#pragma unroll
    for (Term &term : terms[factor]) {
      term = rest.template to_vector<bfloat16>();
      if constexpr (N < 32)
        term = Term::template moved<"pad">(term.bits);
      rest = step(rest, term, broadcast<bfloat16, N>(bfloat16(1)));
    }
  }
  Sums<N> sum = step(terms[0][2], terms[1][2]);
#pragma unroll
  for (int pair = 7; pair >= 0; --pair)
    sum = step(sum, step(terms[0][pair / 3], terms[1][pair % 3]));
  return sum;
}

} // namespace detail

NPUVAE_PRODUCT(mul, mac, add)
NPUVAE_PRODUCT(negmul, msc, sub)
#undef NPUVAE_PRODUCT

/// Halves are added until one lane is left. Within a register, each shift is in the move unit.
template <unsigned N>
float reduce_add(const Sums<N> &sums) {
  if constexpr (N > 16) {
    return reduce_add(add(sums.template extract<N / 2>(0), sums.template extract<N / 2>(1)));
  } else {
    auto total = sums.template to_vector<float>();
#pragma unroll
    for (unsigned lanes = N / 2; lanes > 0; lanes /= 2)
      total = add(total, shuffle_down(total, lanes));
    return total.get(0);
  }
}

template <unsigned N>
float reduce_add(const vector<float, N> &v) {
  return reduce_add(Sums<N>(v));
}

// Scalars. The core has these three instructions, but adds floats in a library routine.

inline float inv(float value) {
  return sizing::scalar<1, "inv", float>(value);
}

inline float invsqrt(float value) {
  return sizing::scalar<1, "invsqrt", float>(value);
}

inline float to_float(int value, int shift = 0) {
  return sizing::scalar<1, "to_float", float>(value, sizing::move<1, "shift", int>(shift));
}

inline float add(float a, float b) {
  return a + b;
}

/// A loop over the lanes of each register.
template <unsigned N>
vector<float, N> invsqrt(const vector<float, N> &v) {
  if constexpr (N > 16) {
    return concat(invsqrt(v.template extract<N / 2>(0)), invsqrt(v.template extract<N / 2>(1)));
  } else {
    auto result = v;
    for (unsigned lane = 0; lane < N; ++lane)
      result = result.template moved<"set", 2>(result.bits, lane, invsqrt(v.get(lane)));
    return result;
  }
}

// BFP16 operands.

template <typename T, unsigned N>
class block_vector_input_buffer_stream {
public:
  explicit block_vector_input_buffer_stream(const T *pointer)
      : state_(sizing::move<1, "open", int>(pointer)) {}

  block_vector<T, N> pop() { return advance(); }

  block_vector<T, N> pop_seek_byte(int bytes) {
    const auto operand = advance(sizing::move<1, "modifier", int>(bytes));
    pops_ = 0;
    return operand;
  }

  block_vector<T, N> pop_seek_byte(dims_3d_t &walk) {
    const auto operand = advance(walk.registers, walk.counts);
    walk.counts = sizing::byproduct<0, "counted", int>(state_);
    pops_ = 0;
    return operand;
  }

  block_vector<T, N> pop_seek(int operands) { return pop_seek_byte(operands * 72); }

  void seek_byte(int bytes) {
    state_ = sizing::move<2, "seek", int>(state_, bytes);
    pops_ = 0;
  }

private:
  /// The FIFO is filled first, unless the compiler can prove that it holds enough.
  block_vector<T, N> advance(auto... modifier) {
    if (!__builtin_constant_p(pops_) || pops_ == 0)
      state_ = sizing::fill<1, "fill", int>(state_);
    const auto operand = sizing::load<1, "pop", sizing::VectorBits<64>>(state_, modifier...);
    state_ = sizing::popped<1, "state", int>(state_);
    pops_ = (pops_ + 1) % 8;
    return {operand};
  }

  int state_;
  unsigned pops_ = 0;
};

template <typename T, unsigned N>
class block_vector_output_buffer_stream {
public:
  explicit block_vector_output_buffer_stream(T *pointer)
      : state_(sizing::move<1, "open", int>(pointer)) {}

  /// Every push is followed by a flush.
  void push(const block_vector<T, N> &operand) {
    state_ = sizing::store<2, "push", int>(state_, operand.bits);
  }

private:
  int state_;
};

} // namespace aie

inline aie::Sums<64> mac_8x8_8x8T(const aie::block_vector<bfp16ebs8, 64> &a,
                                  const aie::block_vector<bfp16ebs8, 64> &b,
                                  const aie::Sums<64> &sums) {
  return sums.computed<"matrix">(a.bits, b.bits, sums.bits, aie::detail::kMatrixMode);
}

#pragma clang attribute pop
