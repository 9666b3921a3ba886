// What the kernels share. Highway includes this once per target, which the guard's toggle allows.
#if defined(NPUVAE_CPU_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NPUVAE_CPU_VECTORS_INL_H
#undef NPUVAE_CPU_VECTORS_INL_H
#else
#define NPUVAE_CPU_VECTORS_INL_H
#endif

#include "ops/simd/rows.h"
#include "support/bf16.h"

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace npuvae::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::CappedTag<float, kLine>;
using Floats = hn::Vec<FloatTag>;
using Words = hn::Vec<hn::RebindToUnsigned<FloatTag>>;

constexpr FloatTag kFloats;
constexpr hn::RebindToUnsigned<FloatTag> kWords;
constexpr hn::Rebind<uint16_t, FloatTag> kHalfWords;
constexpr int kLanes = hn::MaxLanes(kFloats);

HWY_INLINE Floats splat(float value) {
  return hn::Set(kFloats, value);
}
HWY_INLINE Words splatWord(uint32_t value) {
  return hn::Set(kWords, value);
}
HWY_INLINE Floats load(const float *from) {
  return hn::Load(kFloats, from);
}
HWY_INLINE void store(Floats values, float *to) {
  hn::Store(values, kFloats, to);
}

/// Into the second-level cache. The address need not be valid.
HWY_INLINE void prefetch(const void *address) {
  __builtin_prefetch(address, 0, 2);
}

HWY_INLINE Floats load(const Bf16 *from) {
  const auto halves = hn::LoadU(kHalfWords, reinterpret_cast<const uint16_t *>(from));
  return hn::BitCast(kFloats, hn::ShiftLeft<16>(hn::PromoteTo(kWords, halves)));
}

/// The values are already rounded.
HWY_INLINE void store(Floats values, Bf16 *to) {
  const Words upper = hn::ShiftRight<16>(hn::BitCast(kWords, values));
  hn::StoreU(hn::TruncateTo(kHalfWords, upper), kHalfWords, reinterpret_cast<uint16_t *>(to));
}

} // namespace npuvae::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
