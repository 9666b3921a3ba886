#include "ops/simd/sigmoid.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/sigmoid.cpp"
#include <hwy/foreach_target.h>

#include "ops/simd/vectors-inl.h"

#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace npuvae::cpu::HWY_NAMESPACE {

void sigmoid(std::span<const float> values, float *results) {
  // Highway's Exp converts to an integer, so it must not get a NaN or a huge value.
  const Floats limit = splat(104);
  size_t index = 0;
  for (; index + kLanes <= values.size(); index += kLanes) {
    const Floats x = hn::LoadU(kFloats, &values[index]);
    const Floats power =
        hn::Exp(kFloats, hn::Neg(hn::IfThenElse(hn::Abs(x) < limit, hn::Abs(x), limit)));
    const Floats result = hn::IfThenElse(x < splat(0), power, splat(1)) / (splat(1) + power);
    hn::StoreU(hn::IfThenElse(hn::IsNaN(x), x, result), kFloats, results + index);
  }
  for (; index < values.size(); ++index)
    results[index] = 1 / (1 + std::exp(-values[index]));
}

} // namespace npuvae::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npuvae::cpu {

HWY_EXPORT(sigmoid);

void sigmoid(std::span<const float> values, float *results) {
  HWY_DYNAMIC_DISPATCH(sigmoid)(values, results);
}

} // namespace npuvae::cpu
#endif
