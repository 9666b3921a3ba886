// Products of BF16 operands, on the processors that have instructions for them. A BF16 value times
// another is exact in fp32, and the sums are fp32.
#pragma once

#include "ops/simd/rows.h"
#include "support/bf16.h"

#include <optional>
#include <span>

namespace npuvae::cpu::bf16 {

enum class Unit : uint8_t {
  None,
  /// AVX-512 BF16, which is twice as fast as fp32 on AMD's processors and no faster on Intel's.
  Avx512,
  Amx,
  /// AMX's instructions in plain C++, so that any machine can test the code around them.
  EmulatedAmx,
};

/// Asks the system for AMX's registers if the processor has them.
bool isAvailable(Unit unit);

/// The best that is available, or the one that a test has set.
Unit chosenUnit();
void setUnitForTest(std::optional<Unit> unit);

inline bool hasAmx() {
  return chosenUnit() == Unit::Amx || chosenUnit() == Unit::EmulatedAmx;
}

/// One instruction multiplies a run of rows, over a slice of the depth, by a line of columns.
constexpr int64_t kRun = 16;
constexpr int64_t kSlice = 32;

/// A right operand as the instructions read it: [line of columns][slice][tap][pair of the slice]
/// [column][2]. Zeros fill the last slice and the last line.
struct RightShape {
  int64_t depth;
  int64_t columns;
  int64_t taps;

  int64_t slices() const { return ceilDiv(depth, kSlice); }
  int64_t lineSize() const { return slices() * taps * kSlice * kLine; }
  int64_t size() const { return ceilDiv(columns, kLine) * lineSize(); }

  int64_t offset(int64_t column, int64_t tap, int64_t k) const {
    return column / kLine * lineSize() + (k / kSlice * taps + tap) * kSlice * kLine +
           k % kSlice / 2 * 2 * kLine + column % kLine * 2 + k % 2;
  }
};

/// kRun rows of the left operand's first slice, and of the result.
struct Run {
  const Bf16 *left;
  float *sums;
};

struct Product {
  std::span<const Run> runs;
  /// From one row of a run to the next.
  int64_t leftStride;
  int64_t sumsStride;
  /// From one slice of the left operand to the next.
  int64_t sliceStride;
  /// Where each tap's rows lie, from a run's start.
  std::span<const int64_t> taps;
  const Bf16 *right;
  RightShape shape;
  /// A padded row, or null.
  const float *bias;
};

/// Each row's sums do not depend on the other rows. Subnormal numbers count as zero.
void multiply(Unit unit, const Product &product);

} // namespace npuvae::cpu::bf16
