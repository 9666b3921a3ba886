#include "runtime/sim/passages.h"

namespace npuvae::sim {

const Passage &Passages::add(const Stretch &stretch) {
  Passage passage = stretch.parts.empty() ? ofStep(stretch.step) : ofParts(stretch.parts);
  if (stretch.index >= known_.size())
    known_.resize(2 * stretch.index + 1);
  known_[stretch.index] = std::make_unique<Passage>(std::move(passage));
  return *known_[stretch.index];
}

Passage Passages::ofStep(const core::Step &step) {
  using enum Move::Kind;
  const core::Opcode opcode = step.header.opcode;
  const double onScript = core::cyclesToInterpret(opcode);
  Activity work{.scriptCycles = onScript};
  const auto usingLock = [&](Move::Kind kind, int lock) {
    return Passage{{{onScript, kind, static_cast<uint8_t>(lock)}, {0, EndOfPassage}}, work};
  };
  if (opcode == core::Opcode::Take)
    return usingLock(Take, core::coreLock(static_cast<core::Fifo>(step.operands[0])));
  if (opcode == core::Opcode::Give)
    return usingLock(Give, core::dmaLock(static_cast<core::Fifo>(step.operands[0])));
  if (opcode == core::Opcode::Halt)
    return usingLock(Halt, core::kScriptLock);
  if (steersScript(opcode))
    return {{{onScript, EndOfPassage}}, work};

  const std::optional<double> standIn = options_.standIn ? options_.standIn(step) : std::nullopt;
  const core::KernelCost cost = standIn ? core::KernelCost{*standIn} : kernels_.of(step);
  work.macs = cost.products * timing::kMacsPerProduct;
  (cost.products > 0 ? work.matrixCycles : work.vectorCycles) = cost.cycles;
  return {{{onScript + cost.cycles, EndOfPassage}}, work};
}

Passage Passages::ofParts(std::span<const Stretch *const> parts) {
  Passage joined{{{0, Move::Kind::EndOfPassage}}, {}};
  for (const Stretch *part : parts) {
    const auto &[moves, work] = of(*part);
    Move &seam = joined.moves.back();
    seam = {seam.cycles + moves.front().cycles, moves.front().kind, moves.front().lock};
    if (moves.size() > 1)
      joined.moves.insert(joined.moves.end(), moves.begin() + 1, moves.end());
    joined.work += work;
  }
  return joined;
}

Activity Passages::workUpTo(const Stretch &stretch, size_t move) {
  if (stretch.parts.empty())
    return of(stretch).work;
  Activity sum;
  for (const Stretch *part : stretch.parts) {
    const auto &[moves, work] = of(*part);
    if (move < moves.size() - 1)
      return sum += workUpTo(*part, move);
    sum += work;
    move -= moves.size() - 1;
  }
  return sum;
}

} // namespace npuvae::sim
