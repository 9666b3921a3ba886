#pragma once

#include "npu_kernels/host/host_core.h"
#include "npu_kernels/kernels.h"
#include "support/bf16.h"

#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <cstring>

namespace npuvae::test {

constexpr int kPieceValues = core::kPiecePixels * core::kPlaneChannels;
using Piece = std::array<Bf16, kPieceValues>;

/// A core just out of reset, on which the test's thread runs kernels.
class CoreTest : public testing::Test {
protected:
  using Address = core::kernels::Address;

  static constexpr Address kMemoryBytes = 64 << 10;

  /// Buffers that each hold a piece of any format.
  static constexpr Address buffer(int number) { return 0x4000 + number * core::kSumsPieceBytes; }

  template <typename T>
  void write(Address address, const T &value) {
    std::memcpy(&memory_[address], &value, sizeof(T));
  }

  template <typename T>
  T read(Address address) const {
    T value{};
    std::memcpy(&value, &memory_[address], sizeof(T));
    return value;
  }

  template <typename T>
  T *pointerTo(Address address) {
    return reinterpret_cast<T *>(&memory_[address]);
  }

  int &lock(int number) { return locks_[number]; }

  /// As the core program does before each script.
  void roundToNearestEven() { core_.rounding = Rounding::NearestEven; }

private:
  alignas(64) std::array<std::byte, kMemoryBytes> memory_{};
  std::array<int, 16> locks_{};
  core::HostCore core_{memory_, locks_};
  core::HostCore::Scope scope_{core_};
};

} // namespace npuvae::test
