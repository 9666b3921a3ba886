// The matrix unit on AVX-512. A vector holds two rows of sums with their lanes taking turns, so
// that both operands of every product come straight from a load.
#include "npu_kernels/host/matrix_unit.h"

#ifdef __x86_64__
#include <immintrin.h>

#define NPUVAE_WIDE [[gnu::target("avx512f,avx512bw,avx512dq,avx512vbmi")]]

namespace npuvae::core {
namespace {

constexpr int kWideLanes = 16, kWideVectors = 4;

using LaneNumbers = std::array<int32_t, kWideLanes>;

constexpr LaneNumbers numbered(auto numberOf) {
  LaneNumbers numbers{};
  for (int lane = 0; lane < kWideLanes; ++lane)
    numbers[lane] = numberOf(lane);
  return numbers;
}

NPUVAE_WIDE __m512i loadNumbers(const LaneNumbers &numbers) {
  return _mm512_loadu_si512(numbers.data());
}

/// A vector gets two positions of all eight blocks: one position after the other on the left, and
/// taking turns on the right.
template <bool IsLeft>
NPUVAE_WIDE void decodeWide(const OperandBlocks &blocks, DecodedOperand &decoded) {
  constexpr int kBlockBytes = sizeof(Bfp16Block), kToTopByte = 24;
  static constexpr auto kBlockOf = [](int lane) { return IsLeft ? lane % 8 : lane / 2; };
  static constexpr LaneNumbers kExponents =
      numbered([](int lane) { return kBlockOf(lane) * kBlockBytes << kToTopByte; });
  static constexpr LaneNumbers kMantissas = numbered([](int lane) {
    return (kBlockOf(lane) * kBlockBytes + (IsLeft ? lane / 8 : lane % 2) + 1) << kToTopByte;
  });
  constexpr __mmask64 kTopBytes = 0x8888888888888888;
  const auto *bytes = reinterpret_cast<const char *>(&blocks);
  const __m512i first = _mm512_loadu_si512(bytes);
  const __m512i rest = _mm512_zextsi128_si512(_mm_loadu_si64(bytes + sizeof(first)));
  const __m512i exponents =
      _mm512_maskz_permutexvar_epi8(kTopBytes, loadNumbers(kExponents), first);
  const __m512 scales = _mm512_mul_ps(_mm512_castsi512_ps(_mm512_srli_epi32(exponents, 1)),
                                      _mm512_set1_ps(1.0F / 64));
  for (int pair = 0; pair < kWideVectors; ++pair) {
    const __m512i places =
        _mm512_add_epi32(loadNumbers(kMantissas), _mm512_set1_epi32(2 * pair << kToTopByte));
    const __m512i whole =
        _mm512_srai_epi32(_mm512_permutex2var_epi8(first, places, rest), kToTopByte);
    _mm512_store_ps(decoded.values[2 * pair], _mm512_mul_ps(_mm512_cvtepi32_ps(whole), scales));
  }
}

NPUVAE_WIDE void multiplyWide(const DecodedOperand &left, const DecodedOperand &right,
                              const float *sums, float *result) {
  static constexpr LaneNumbers kZip = numbered([](int lane) { return lane % 2 * 8 + lane / 2; });
  static constexpr LaneNumbers kUnzip = numbered([](int lane) { return lane % 8 * 2 + lane / 8; });
  __m512 rows[kWideVectors];
  for (int pair = 0; pair < kWideVectors; ++pair)
    rows[pair] =
        _mm512_permutexvar_ps(loadNumbers(kZip), _mm512_loadu_ps(sums + pair * kWideLanes));
  for (int position = 0; position < 8; ++position) {
    const __m512 both = _mm512_load_ps(right.values[position / 2 * 2]);
    const __m512 columns = position % 2 == 0 ? _mm512_moveldup_ps(both) : _mm512_movehdup_ps(both);
    for (int pair = 0; pair < kWideVectors; ++pair) {
      const __m512 two = _mm512_broadcast_f32x2(
          _mm_castsi128_ps(_mm_loadu_si64(&left.values[position][2 * pair])));
      rows[pair] = _mm512_fmadd_ps(two, columns, rows[pair]);
    }
  }
  for (int pair = 0; pair < kWideVectors; ++pair)
    _mm512_storeu_ps(result + pair * kWideLanes,
                     _mm512_permutexvar_ps(loadNumbers(kUnzip), rows[pair]));
}

} // namespace
} // namespace npuvae::core

#undef NPUVAE_WIDE
#endif

std::optional<npuvae::core::MatrixUnit> npuvae::core::wideMatrixUnit() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512vbmi") != 0)
    return MatrixUnit{decodeWide<true>, decodeWide<false>, multiplyWide};
#endif
  return std::nullopt;
}
