#include "npu_kernels/host/work_cycles.h"

#include <algorithm>
#include <numeric>

namespace npuvae::core {
namespace {

using namespace timing;

double sumOf(const std::array<int32_t, kBanks> &accesses) {
  return std::reduce(accesses.begin(), accesses.end());
}

/// The units of a core work side by side, so the busiest sets the pace, though never perfectly.
double issueCycles(const Work &work) {
  const auto count = [](int64_t operations) { return static_cast<double>(operations); };
  const std::array units = {
      kLoadCycles * (sumOf(work.loads) + count(work.pops + kLoadsPerSeek * work.seeks)),
      sumOf(work.stores) + count(work.narrowings), count(work.moves + work.broadcasts),
      count(work.arithmetic + work.products)};
  const double busiest = std::ranges::max(units);
  return busiest + kUnpackedShare * (std::reduce(units.begin(), units.end()) - busiest);
}

/// The time if each operation waits for the one before, in so many rounds.
double chainCycles(const Work &work, int32_t rounds) {
  const int64_t operations = work.moves + work.narrowings + work.arithmetic + work.products;
  return (sumOf(work.loads) > 0 ? kLoadLatencyCycles * rounds : 0) +
         kOperationLatencyCycles * static_cast<double>(operations) +
         kResultLatencyCycles * static_cast<double>(work.resultsAwaited) + sumOf(work.stores);
}

/// How often two accesses to one bank meet, if they fall anywhere in so many cycles. The loads are
/// shared between two units.
double stallCycles(const Work &work, double cycles) {
  double pairs = 0;
  for (int bank = 0; bank < kBanks; ++bank) {
    const double loads = work.loads[bank];
    pairs += loads * (loads / 4 + work.stores[bank]);
  }
  return pairs > 0 ? pairs / cycles : 0;
}

double emulationCycles(const Work &work) {
  return kFloatMultiplyCycles * static_cast<double>(work.floatMultiplies) +
         kReductionCycles * static_cast<double>(work.reductions) +
         kScalarFloatCycles * static_cast<double>(work.scalarFloats);
}

} // namespace

double cyclesOf(const Work &work) {
  if (work.streamsOpened > 0)
    return issueCycles(work) + kStreamOpeningCycles * static_cast<double>(work.streamsOpened);
  return std::max(issueCycles(work), chainCycles(work, 1)) + emulationCycles(work);
}

double cyclesOf(const Loop &loop, const Assumptions &assumptions) {
  const Work &work = loop.work;
  // A constant that the body makes is moved out of the loop, and so is held too.
  const bool fits = loop.heldVectors + work.broadcasts / loop.rounds <= kMostHeldVectors;
  double chain = chainCycles(work, loop.rounds);
  double around = loop.form == Loop::Compact ? kJumpCycles * loop.rounds : 0;
  if (loop.form == Loop::Pipelined && fits && assumptions.pipelinesVectorLoops) {
    // The pipeline fills and drains, which takes as long as one round alone.
    around = chain / loop.rounds;
    chain *= kPipelinedShare;
  }
  const double steady = std::max(issueCycles(work), chain);
  return steady + stallCycles(work, steady) + around + emulationCycles(work);
}

} // namespace npuvae::core
