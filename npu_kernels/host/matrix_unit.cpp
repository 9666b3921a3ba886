#include "npu_kernels/host/matrix_unit.h"

// The scalar target has no 128-bit shuffles; EMU128 takes its place.
#define HWY_BROKEN_EMU128 0
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "npu_kernels/host/matrix_unit.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace npuvae::core::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Row = hn::CappedTag<float, 8>;

/// Writes the 8x8 mantissas as [position][block].
HWY_INLINE void transposeMantissas(const OperandBlocks &blocks, int8_t *HWY_RESTRICT transposed) {
  const hn::Full128<int8_t> bytes;
  const hn::Full128<int16_t> pairs;
  const hn::Full128<int32_t> quads;
  const auto block = [&](int index) HWY_ATTR {
    return hn::ZeroExtendVector(bytes,
                                hn::LoadU(hn::Full64<int8_t>(), blocks[index].mantissas.data()));
  };
  const auto twoBlocks = [&](int first) HWY_ATTR {
    return hn::BitCast(pairs, hn::InterleaveLower(bytes, block(first), block(first + 1)));
  };
  const auto store = [&](int position, auto low, auto high) HWY_ATTR {
    const auto a = hn::BitCast(quads, low);
    const auto b = hn::BitCast(quads, high);
    hn::Store(hn::BitCast(bytes, hn::InterleaveLower(quads, a, b)), bytes,
              transposed + 8 * position);
    hn::Store(hn::BitCast(bytes, hn::InterleaveUpper(quads, a, b)), bytes,
              transposed + 8 * position + 16);
  };
  const auto b01 = twoBlocks(0);
  const auto b23 = twoBlocks(2);
  const auto b45 = twoBlocks(4);
  const auto b67 = twoBlocks(6);
  store(0, hn::InterleaveLower(pairs, b01, b23), hn::InterleaveLower(pairs, b45, b67));
  store(4, hn::InterleaveUpper(pairs, b01, b23), hn::InterleaveUpper(pairs, b45, b67));
}

/// As [position][block], for either side.
void decodeOperand(const OperandBlocks &blocks, DecodedOperand &decoded) {
  HWY_ALIGN int8_t mantissas[64];
  transposeMantissas(blocks, mantissas);
  HWY_ALIGN int32_t exponents[8];
  for (int block = 0; block < 8; ++block)
    exponents[block] = blocks[block].exponent;

  const Row floats;
  const hn::RebindToSigned<Row> integers;
  const hn::Rebind<int8_t, Row> bytes;
  for (size_t first = 0; first < 8; first += hn::Lanes(floats)) {
    const auto powers =
        hn::BitCast(floats, hn::ShiftLeft<23>(hn::Load(integers, exponents + first)));
    const auto scales = hn::Mul(powers, hn::Set(floats, 1.0F / 64));
    for (int position = 0; position < 8; ++position) {
      const auto whole =
          hn::PromoteTo(integers, hn::LoadU(bytes, mantissas + 8 * position + first));
      hn::Store(hn::Mul(hn::ConvertTo(floats, whole), scales), floats,
                &decoded.values[position][first]);
    }
  }
}

void multiplyAccumulate(const DecodedOperand &a, const DecodedOperand &b, const float *sums,
                        float *HWY_RESTRICT result) {
  const Row floats;
  for (size_t first = 0; first < 8; first += hn::Lanes(floats)) {
    for (int row = 0; row < 8; ++row) {
      auto sum = hn::LoadU(floats, sums + 8 * row + first);
      for (int position = 0; position < 8; ++position)
        sum = hn::MulAdd(hn::Set(floats, a.values[position][row]),
                         hn::Load(floats, &b.values[position][first]), sum);
      hn::StoreU(sum, floats, result + 8 * row + first);
    }
  }
}

MatrixUnit functions() {
  return {decodeOperand, decodeOperand, multiplyAccumulate};
}

} // namespace npuvae::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npuvae::core {

HWY_EXPORT(functions);

MatrixUnit portableMatrixUnit() {
  return HWY_DYNAMIC_DISPATCH(functions)();
}

} // namespace npuvae::core
#endif
