#pragma once

#include "npu_kernels/host/kernel_cycles.h"
#include "runtime/sim/cycle_model.h"
#include "runtime/sim/stretch.h"

#include <memory>

namespace npuvae::sim {

/// Some cycles of a core's own work, and then all of it that shows outside the core.
struct Move {
  enum class Kind : uint8_t { Take, Give, Halt, EndOfPassage };

  double cycles;
  Kind kind;
  uint8_t lock = 0;
};

/// A stretch under one set of assumptions.
struct Passage {
  /// The last is EndOfPassage, and no other is.
  std::vector<Move> moves;
  Activity work;
};

/// Works out each stretch's passage when it is first needed.
class Passages {
public:
  /// The options outlive this.
  explicit Passages(const TimingOptions &options)
      : options_(options), kernels_(options.assumptions) {}

  /// It keeps its address.
  const Passage &of(const Stretch &stretch) {
    const bool isKnown = stretch.index < known_.size() && known_[stretch.index];
    return isKnown ? *known_[stretch.index] : add(stretch);
  }

  /// The work of the stretch's moves, up to and with the one of this index.
  Activity workUpTo(const Stretch &stretch, size_t move);

private:
  const Passage &add(const Stretch &stretch);
  Passage ofStep(const core::Step &step);
  Passage ofParts(std::span<const Stretch *const> parts);

  const TimingOptions &options_;
  core::KernelCycles kernels_;
  /// By the stretch's index.
  std::vector<std::unique_ptr<Passage>> known_;
};

} // namespace npuvae::sim
