#pragma once

#include "npu_kernels/core_program.h"

#include <array>
#include <deque>
#include <span>
#include <vector>

namespace npuvae::sim {

/// The model needs these steps' results, and only the time of the others. `visible` is scalar code.
constexpr bool steersScript(core::Opcode opcode) {
  return !core::isKernel(opcode) || opcode == core::Opcode::Visible;
}

/// Steps in the order of their execution: either one step, or shorter stretches in a row. Equal
/// stretches are one object, so a course is small however often its loops go round.
struct Stretch {
  /// Counts from 0, for tables beside the stretches.
  size_t index;
  /// If there are no parts. It has no uses, and one that steers has only its ring as an operand.
  core::Step step;
  std::vector<const Stretch *> parts;

  int64_t steps;
  bool usesLocks;
  /// Those that hold all of its kernels.
  core::KernelSets sets;
};

/// Makes each distinct stretch once. They keep their addresses.
class Stretches {
public:
  const Stretch &of(const core::Step &step);
  /// For a step that steers the script. Only its lock, if any, depends on its operands.
  const Stretch &ofSteering(core::Opcode opcode, core::Fifo ring = {}) {
    const Stretch *&known = steering_[static_cast<size_t>(opcode)][static_cast<size_t>(ring)];
    if (!known)
      known = &of({{opcode, kBytesWithRing}, {static_cast<int32_t>(ring)}});
    return *known;
  }
  /// There is at least one part.
  const Stretch &of(std::span<const Stretch *const> parts);

private:
  static constexpr uint8_t kBytesWithRing = sizeof(core::StepHeader) + sizeof(int32_t);

  struct Slot {
    uint64_t hash = 0;
    const Stretch *stretch = nullptr;
  };

  /// The slot of the stretch that `matches`, or else the free one where it belongs.
  template <typename Matches>
  Slot &find(uint64_t hash, const Matches &matches);
  const Stretch &add(Slot &slot, uint64_t hash, Stretch stretch);

  std::deque<Stretch> all_;
  std::array<std::array<const Stretch *, core::kFifos>, 256> steering_{};
  /// Open addressing, since every call of a kernel is looked up. The size is a power of 2.
  std::vector<Slot> slots_ = std::vector<Slot>(1024);
};

} // namespace npuvae::sim
