// Runs a test as each kind of processor would that this one can stand for.
#pragma once

#include "runtime/cpu/kernels/bf16_product.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cstdlib>
#include <functional>

namespace npuvae::test {

class UsingUnit {
public:
  explicit UsingUnit(cpu::bf16::Unit unit) { cpu::bf16::setUnitForTest(unit); }
  UsingUnit(const UsingUnit &) = delete;
  UsingUnit &operator=(const UsingUnit &) = delete;
  ~UsingUnit() { cpu::bf16::setUnitForTest(std::nullopt); }
};

/// The megabytes for prepared weights.
class UsingRoom {
public:
  explicit UsingRoom(const char *megabytes) { setenv(kVariable, megabytes, 1); }
  UsingRoom(const UsingRoom &) = delete;
  UsingRoom &operator=(const UsingRoom &) = delete;
  ~UsingRoom() { unsetenv(kVariable); }

private:
  static constexpr const char *kVariable = "NPUVAE_PREPARED_WEIGHTS_MB";
};

inline cpu::bf16::Unit amxOrItsEmulation() {
  using enum cpu::bf16::Unit;
  return cpu::bf16::isAvailable(Amx) ? Amx : EmulatedAmx;
}

inline void forEachUnit(const std::function<void()> &body) {
  using enum cpu::bf16::Unit;
  for (const cpu::bf16::Unit unit : {None, Avx512, amxOrItsEmulation()}) {
    SCOPED_TRACE(testing::Message() << "BF16 unit " << static_cast<int>(unit));
    const UsingUnit scope(unit);
    if (cpu::bf16::isAvailable(unit))
      body();
  }
}

/// Each BF16 unit with the widest vectors, then the narrower vectors with no unit.
inline void forEachTarget(const std::function<void()> &body) {
  forEachUnit(body);
  const UsingUnit scope(cpu::bf16::Unit::None);
  const std::vector<int64_t> targets = hwy::SupportedAndGeneratedTargets();
  for (const int64_t target : std::span(targets).subspan(1)) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    body();
  }
  hwy::SetSupportedTargetsForTest(0);
}

} // namespace npuvae::test
