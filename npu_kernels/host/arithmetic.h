// The stand-in's lane-by-lane arithmetic.
#pragma once

#include "npu_kernels/host/vectors.h"

#include <cmath>
#include <functional>

namespace aie {
namespace detail {

template <unsigned N>
void countArithmetic() {
  work().arithmetic += kRegistersFor<bfloat16, N>;
  work().resultIsPending = true;
}

/// Integers go through the move unit.
template <typename T, unsigned N>
void countSum() {
  if constexpr (std::is_integral_v<T>)
    work().moves += kRegistersFor<T, N>;
  else
    countArithmetic<N>();
}

/// Products of fp32 values are emulated.
template <typename T, unsigned N>
void countProduct() {
  if constexpr (std::is_same_v<T, float>)
    work().floatMultiplies += kRegistersFor<bfloat16, N>;
  else
    countArithmetic<N>();
}

template <typename Result, typename A, typename B, unsigned N, typename Operation>
vector<Result, N> zip(const vector<A, N> &a, const vector<B, N> &b, const Operation &operation) {
  return vector<Result, N>::generate(
      [&](unsigned i) { return static_cast<Result>(operation(a.lanes[i], b.lanes[i])); });
}

template <typename T, unsigned N>
const vector<T, N> &lanesOf(const vector<T, N> &v) {
  work().moves += kRegistersFor<T, N>;
  return v; // NOLINT(bugprone-return-const-ref-from-parameter): used within the caller's expression
}

template <unsigned N>
const vector<float, N> &lanesOf(const accum<accfloat, N> &a) {
  return a.values;
}

/// BF16 sums go through an accumulator, where their rounding is explicit.
template <typename T>
concept AddsInPlace = std::is_same_v<T, float> || std::is_integral_v<T>;

} // namespace detail

template <detail::AddsInPlace T, unsigned N>
vector<T, N> add(const vector<T, N> &a, const vector<T, N> &b) {
  detail::countSum<T, N>();
  return detail::zip<T>(a, b, std::plus());
}

template <detail::AddsInPlace T, unsigned N>
vector<T, N> sub(const vector<T, N> &a, const vector<T, N> &b) {
  detail::countSum<T, N>();
  return detail::zip<T>(a, b, std::minus());
}

template <unsigned N, typename Operand>
accum<accfloat, N> add(const accum<accfloat, N> &a, const Operand &b) {
  detail::countSum<float, N>();
  return accum<accfloat, N>(detail::zip<float>(a.values, detail::lanesOf(b), std::plus<float>()));
}

template <unsigned N, typename Operand>
accum<accfloat, N> sub(const accum<accfloat, N> &a, const Operand &b) {
  detail::countSum<float, N>();
  return accum<accfloat, N>(detail::zip<float>(a.values, detail::lanesOf(b), std::minus<float>()));
}

template <typename T, unsigned N>
accum<accfloat, N> mul(const vector<T, N> &a, const vector<T, N> &b) {
  detail::countProduct<T, N>();
  return accum<accfloat, N>(detail::zip<float>(a, b, std::multiplies<float>()));
}

template <typename T, unsigned N>
accum<accfloat, N> negmul(const vector<T, N> &a, const vector<T, N> &b) {
  detail::countProduct<T, N>();
  return accum<accfloat, N>(detail::zip<float>(a, b, [](float x, float y) { return -x * y; }));
}

template <typename T, unsigned N>
accum<accfloat, N> mac(const accum<accfloat, N> &sum, const vector<T, N> &a,
                       const vector<T, N> &b) {
  detail::countProduct<T, N>();
  return accum<accfloat, N>(vector<float, N>::generate(
      [&](unsigned i) { return sum.values.lanes[i] + a.lanes[i] * b.lanes[i]; }));
}

template <typename T, unsigned N>
accum<accfloat, N> msc(const accum<accfloat, N> &sum, const vector<T, N> &a,
                       const vector<T, N> &b) {
  detail::countProduct<T, N>();
  return accum<accfloat, N>(vector<float, N>::generate(
      [&](unsigned i) { return sum.values.lanes[i] - a.lanes[i] * b.lanes[i]; }));
}

template <unsigned N>
mask<N> lt(const vector<bfloat16, N> &a, const vector<bfloat16, N> &b) {
  detail::countSum<int16_t, N>();
  return {detail::zip<int16_t>(a, b, [](float x, float y) { return x < y ? -1 : 0; })};
}

// Each of these is one instruction.
template <unsigned N>
vector<bfloat16, N> max(const vector<bfloat16, N> &a, const vector<bfloat16, N> &b) {
  detail::work().moves -= detail::kRegistersFor<bfloat16, N>;
  return select(a, b, lt(a, b));
}

template <unsigned N>
vector<bfloat16, N> min(const vector<bfloat16, N> &a, const vector<bfloat16, N> &b) {
  detail::work().moves -= detail::kRegistersFor<bfloat16, N>;
  return select(a, b, lt(b, a));
}

template <unsigned N>
vector<int16_t, N> max(const vector<int16_t, N> &a, const vector<int16_t, N> &b) {
  detail::countSum<int16_t, N>();
  return detail::zip<int16_t>(a, b, std::ranges::max);
}

template <unsigned N>
vector<int16_t, N> bit_and(int16_t a, const vector<int16_t, N> &b) {
  detail::countSum<int16_t, N>();
  return vector<int16_t, N>::generate([&](unsigned i) { return a & b.lanes[i]; });
}

template <unsigned N>
vector<int16_t, N> bit_or(const vector<int16_t, N> &a, const vector<int16_t, N> &b) {
  detail::countSum<int16_t, N>();
  return detail::zip<int16_t>(a, b, std::bit_or());
}

template <unsigned N>
vector<int16_t, N> upshift(const vector<int16_t, N> &v, unsigned shift) {
  // A shift passes through an accumulator and back.
  detail::work().moves += detail::kRegistersFor<int16_t, N>;
  detail::work().narrowings += detail::kRegistersFor<int16_t, N>;
  return vector<int16_t, N>::generate([&](unsigned i) { return v.lanes[i] << shift; });
}

template <unsigned N>
vector<int16_t, N> downshift(const vector<int16_t, N> &v, unsigned shift) {
  // It costs what a shift up does.
  return vector<int16_t, N>::generate(
      [&, same = upshift(v, 0)](unsigned i) { return same.lanes[i] >> shift; });
}

template <unsigned N>
float reduce_add(const vector<float, N> &v) {
  ++detail::work().reductions;
  // In AMD's order, which decides the last bit.
  auto sums = v.lanes;
  for (unsigned half = N / 2; half > 0; half /= 2)
    for (unsigned lane = 0; lane < half; ++lane)
      sums[lane] += sums[lane + half];
  return sums[0];
}

inline float invsqrt(float value) {
  ++detail::work().scalarFloats;
  return 1 / std::sqrt(value);
}

inline float inv(float value) {
  ++detail::work().scalarFloats;
  return 1 / value;
}

inline float to_float(int value) {
  ++detail::work().scalarFloats;
  return static_cast<float>(value);
}

} // namespace aie
