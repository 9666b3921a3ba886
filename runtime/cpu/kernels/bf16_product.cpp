#include "runtime/cpu/kernels/bf16_product.h"

#include "runtime/cpu/kernels/amx_registers.h"
#include "support/error.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace npuvae::cpu::bf16 {
namespace {

constexpr int64_t kStepSize = kSlice * kLine;
constexpr int64_t kCacheLineSize = kAmxRowBytes / sizeof(Bf16);
alignas(kAmxRowBytes) constexpr std::array<float, 2 * kLine> kNoBias{};

std::optional<Unit> unitForTest;

/// One or two lines of columns, which all runs pass before the next ones are read.
struct Panel {
  int64_t column;
  const Bf16 *right;
  const float *bias;
  /// The next panel may have to come from main memory, so each step fetches a few lines of it.
  const Bf16 *upcoming;
  int64_t upcomingPerStep;

  void prefetch() {
    for (int64_t line = 0; line < upcomingPerStep; ++line, upcoming += kCacheLineSize)
      __builtin_prefetch(upcoming, 0, 2);
  }
};

/// Registers 0 to 3 are the sums, 4 and 5 the left operand, and 6 and 7 the right.
template <bool TwoLines, typename Registers>
void multiplyTwoRuns(Registers &registers, const Product &product, Panel &panel, Run first,
                     Run second) {
  const int64_t leftBytes = product.leftStride * int64_t{sizeof(Bf16)};
  const int64_t sumsBytes = product.sumsStride * int64_t{sizeof(float)};
  const int64_t lineSize = product.shape.lineSize(), sliceStride = product.sliceStride;
  const std::span taps = product.taps;
  registers.template load<0>(panel.bias, 0);
  registers.template load<1>(panel.bias, 0);
  if constexpr (TwoLines) {
    registers.template load<2>(panel.bias + kLine, 0);
    registers.template load<3>(panel.bias + kLine, 0);
  }
  for (const Bf16 *right = panel.right, *end = right + lineSize; right != end;
       first.left += sliceStride, second.left += sliceStride) {
    for (const int64_t tap : taps) {
      registers.template stream<6>(right, kAmxRowBytes);
      registers.template load<4>(first.left + tap, leftBytes);
      registers.template multiply<0, 4, 6>();
      registers.template load<5>(second.left + tap, leftBytes);
      registers.template multiply<1, 5, 6>();
      if constexpr (TwoLines) {
        registers.template stream<7>(right + lineSize, kAmxRowBytes);
        registers.template multiply<2, 4, 7>();
        registers.template multiply<3, 5, 7>();
      }
      right += kStepSize;
      panel.prefetch();
    }
  }
  registers.template store<0>(first.sums + panel.column, sumsBytes);
  registers.template store<1>(second.sums + panel.column, sumsBytes);
  if constexpr (TwoLines) {
    registers.template store<2>(first.sums + panel.column + kLine, sumsBytes);
    registers.template store<3>(second.sums + panel.column + kLine, sumsBytes);
  }
}

/// Calls `body(has two lines, panel, first run, second run)`. An odd run is paired with itself.
template <typename Body>
void forEachPairOfRuns(const Product &product, Body body) {
  const auto &[depth, columns, taps] = product.shape;
  const int64_t lineSize = product.shape.lineSize(), runs = std::ssize(product.runs);
  for (int64_t column = 0; column < columns; column += 2 * kLine) {
    const Bf16 *right = product.right + column / kLine * lineSize;
    const bool isLast = column + 2 * kLine >= columns;
    Panel panel{column, right, product.bias ? product.bias + column : kNoBias.data(),
                isLast ? right : right + 2 * lineSize,
                isLast ? 0 : ceilDiv(2 * kStepSize / kCacheLineSize, ceilDiv(runs, 2))};
    for (int64_t run = 0; run < runs; run += 2) {
      const Run &first = product.runs[run], &second = product.runs[std::min(run + 1, runs - 1)];
      if (column + kLine < columns)
        body(std::true_type(), panel, first, second);
      else
        body(std::false_type(), panel, first, second);
    }
  }
}

template <typename Registers>
void multiplyOnAmx(const Product &product) {
  Registers registers;
  forEachPairOfRuns(product, [&](auto twoLines, Panel &panel, Run first, Run second) {
    multiplyTwoRuns<twoLines()>(registers, product, panel, first, second);
  });
}

#ifdef __x86_64__
/// Half a run at a time, whose sums take half the registers.
template <int Lines>
[[gnu::target("avx512f,avx512bf16")]] void multiplyRunOnAvx512(const Product &product, Panel &panel,
                                                               Run run) {
  constexpr int kRows = kRun / 2;
  const int64_t lineSize = product.shape.lineSize(), leftStride = product.leftStride;
  for (int64_t top = 0; top < kRun; top += kRows) {
    __m512 sums[kRows][Lines];
    for (auto &row : sums)
      for (int line = 0; line < Lines; ++line)
        row[line] = _mm512_loadu_ps(panel.bias + line * kLine);
    const Bf16 *left = run.left + top * leftStride;
    for (const Bf16 *right = panel.right; right != panel.right + lineSize;
         left += product.sliceStride) {
      for (const int64_t tap : product.taps) {
        for (int64_t k = 0; k < kSlice; k += 2, right += 2 * kLine) {
          for (int row = 0; row < kRows; ++row) {
            int32_t pair = 0;
            std::memcpy(&pair, left + tap + row * leftStride + k, sizeof(pair));
            for (int line = 0; line < Lines; ++line)
              sums[row][line] = _mm512_dpbf16_ps(
                  sums[row][line], reinterpret_cast<__m512bh>(_mm512_set1_epi32(pair)),
                  reinterpret_cast<__m512bh>(_mm512_loadu_si512(right + line * lineSize)));
          }
        }
        if (top == 0)
          panel.prefetch();
      }
    }
    for (int row = 0; row < kRows; ++row)
      for (int line = 0; line < Lines; ++line)
        _mm512_storeu_ps(run.sums + (top + row) * product.sumsStride + panel.column + line * kLine,
                         sums[row][line]);
  }
}

void multiplyOnAvx512(const Product &product) {
  forEachPairOfRuns(product, [&](auto twoLines, Panel &panel, Run first, Run second) {
    multiplyRunOnAvx512<1 + twoLines()>(product, panel, first);
    if (second.sums != first.sums)
      multiplyRunOnAvx512<1 + twoLines()>(product, panel, second);
  });
}

bool getsAmxRegisters() {
  constexpr unsigned kFeatureLeaf = 7, kAmxBf16 = 1 << 22;
  constexpr int kRequestPermission = 0x1023, kTileData = 18;
  unsigned a = 0, b = 0, c = 0, d = 0;
  return __get_cpuid_count(kFeatureLeaf, 0, &a, &b, &c, &d) != 0 && (d & kAmxBf16) != 0 &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}
#endif

} // namespace

bool isAvailable(Unit unit) {
#ifdef __x86_64__
  if (unit == Unit::Avx512)
    return __builtin_cpu_supports("avx512bf16") != 0;
  if (unit == Unit::Amx) {
    static const bool granted = getsAmxRegisters();
    return granted;
  }
#endif
  return unit == Unit::None || unit == Unit::EmulatedAmx;
}

Unit chosenUnit() {
  if (unitForTest)
    return *unitForTest;
#ifdef __x86_64__
  if (isAvailable(Unit::Amx))
    return Unit::Amx;
  if (isAvailable(Unit::Avx512) && __builtin_cpu_is("amd") != 0)
    return Unit::Avx512;
#endif
  return Unit::None;
}

void setUnitForTest(std::optional<Unit> unit) {
  unitForTest = unit;
}

void multiply(Unit unit, const Product &product) {
  if (unit == Unit::EmulatedAmx)
    return multiplyOnAmx<EmulatedAmxRegisters>(product);
#ifdef __x86_64__
  if (unit == Unit::Amx)
    return multiplyOnAmx<AmxRegisters>(product);
  if (unit == Unit::Avx512)
    return multiplyOnAvx512(product);
#endif
  throw Error("this processor cannot multiply BF16 values");
}

} // namespace npuvae::cpu::bf16
