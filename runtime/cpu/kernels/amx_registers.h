// The few instructions of Intel's AMX that a product needs, and their emulation. A register has 16
// rows of 64 bytes.
#pragma once

#include "support/bf16.h"

#include <array>
#include <cmath>
#include <cstring>

namespace npuvae::cpu::bf16 {

constexpr int kAmxRegisters = 8;
constexpr int kAmxRows = 16;
constexpr int kAmxRowBytes = 64;

#ifdef __x86_64__
/// In assembly, since GCC's intrinsics take no constant for a register and hide their loads.
class AmxRegisters {
public:
  AmxRegisters() {
    struct alignas(64) {
      uint8_t palette = 1;
      std::array<uint8_t, 15> unused{};
      std::array<uint16_t, 16> rowBytes{};
      std::array<uint8_t, 16> rows{};
    } layout;
    std::fill_n(layout.rowBytes.begin(), kAmxRegisters, kAmxRowBytes);
    std::fill_n(layout.rows.begin(), kAmxRegisters, kAmxRows);
    asm volatile("ldtilecfg %0" : : "m"(layout));
  }
  AmxRegisters(const AmxRegisters &) = delete;
  AmxRegisters &operator=(const AmxRegisters &) = delete;
  /// A thread that holds the registers is slower to switch.
  ~AmxRegisters() { asm volatile("tilerelease"); }

  template <int To>
  void load(const void *from, int64_t strideBytes) {
    asm volatile("tileloadd (%0,%1), %%tmm%c2" : : "r"(from), "r"(strideBytes), "i"(To) : "memory");
  }
  /// Leaves the first-level cache to other data.
  template <int To>
  void stream(const void *from, int64_t strideBytes) {
    asm volatile("tileloaddt1 (%0,%1), %%tmm%c2"
                 :
                 : "r"(from), "r"(strideBytes), "i"(To)
                 : "memory");
  }
  template <int From>
  void store(void *to, int64_t strideBytes) {
    asm volatile("tilestored %%tmm%c2, (%0,%1)"
                 :
                 : "r"(to), "r"(strideBytes), "i"(From)
                 : "memory");
  }
  template <int Sums, int Left, int Right>
  void multiply() {
    asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(Sums), "i"(Left), "i"(Right));
  }
};
#endif

class EmulatedAmxRegisters {
public:
  template <int To>
  void load(const void *from, int64_t strideBytes) {
    for (int row = 0; row < kAmxRows; ++row)
      std::memcpy(&registers_[To][row], static_cast<const char *>(from) + row * strideBytes,
                  kAmxRowBytes);
  }
  template <int To>
  void stream(const void *from, int64_t strideBytes) {
    load<To>(from, strideBytes);
  }
  template <int From>
  void store(void *to, int64_t strideBytes) {
    for (int row = 0; row < kAmxRows; ++row)
      std::memcpy(static_cast<char *>(to) + row * strideBytes, &registers_[From][row],
                  kAmxRowBytes);
  }
  /// The first and the second values of the pairs are summed apart, and joined at the end.
  template <int Sums, int Left, int Right>
  void multiply() {
    const Register leftFirsts = halvesOf(Left, 0), leftSeconds = halvesOf(Left, 1);
    const Register rightFirsts = halvesOf(Right, 0), rightSeconds = halvesOf(Right, 1);
    for (int row = 0; row < kAmxRows; ++row) {
      const Row firsts = productOf(leftFirsts[row], rightFirsts);
      const Row seconds = productOf(leftSeconds[row], rightSeconds);
      Row &sums = registers_[Sums][row];
      for (size_t column = 0; column < sums.size(); ++column)
        sums[column] = flushed(flushed(sums[column]) + (firsts[column] + seconds[column]));
    }
  }

private:
  using Row = std::array<float, kAmxRowBytes / sizeof(float)>;
  using Register = std::array<Row, kAmxRows>;

  static float flushed(float value) { return std::abs(value) < 0x1p-126F ? 0 : value; }

  Register halvesOf(int number, int half) const {
    Register halves = registers_[number];
    for (Row &row : halves)
      for (float &pair : row)
        pair = flushed(std::bit_cast<std::array<Bf16, 2>>(pair)[half].toFloat());
    return halves;
  }

  static Row productOf(const Row &left, const Register &right) {
    Row sums{};
    for (size_t pair = 0; pair < left.size(); ++pair)
      for (size_t column = 0; column < sums.size(); ++column)
        sums[column] += left[pair] * right[pair][column];
    return sums;
  }

  std::array<Register, kAmxRegisters> registers_{};
};

} // namespace npuvae::cpu::bf16
