// Phases take descriptors and locks in rotation. Those of the next phase are then mostly free while
// this one runs, so the emitter can write them early. Any choice would give a correct program.
#pragma once

#include "compiler/schedule/memtile_plan.h"
#include "compiler/schedule/sweep_plan.h"

#include <deque>

namespace npuvae::lowering {

/// The numbers of a phase's descriptors and locks. They are the same in every column.
struct Numbering {
  /// For each of the memtile's chains, and for each ring of a core.
  std::vector<std::vector<int>> chains;
  std::array<std::vector<int>, core::kFifos> rings;
  std::vector<int> memtileLocks;
};

class Rotation {
public:
  Rotation();

  /// A ring that is as in the last phase keeps its descriptors, so they need not be written again.
  Numbering next(const schedule::MemtileProgram &memtile, const schedule::CoreRings &rings);

  /// The same for a short phase between two sweeps. It only borrows the cores' descriptors, of
  /// which there are few.
  Numbering borrow(const schedule::MemtileProgram &memtile, const schedule::CoreRings &rings);

private:
  /// Each of these has the number that has been free longest in front.
  std::array<std::deque<int>, 2> memtileDescriptorsByParity_;
  std::deque<int> memtileLocks_;
  std::deque<int> coreDescriptors_;

  schedule::CoreRings lastRings_;
  std::array<std::vector<int>, core::kFifos> lastRingDescriptors_;
};

} // namespace npuvae::lowering
