#pragma once

#include "runtime/sim/array_state.h"
#include "support/error.h"

namespace npuvae::sim {

/// Ends a run that would go on for ever. Shim tasks are finite, so such a run must go on without
/// touching DRAM. The limits lie far above any real job.
class Watchdog {
public:
  void noteMove(const Stream &stream, int64_t words) {
    wordsSinceDram_ = stream.shimEnd() ? 0 : wordsSinceDram_ + words;
    if (wordsSinceDram_ > kMaxWordsWithoutDram)
      throw Error("watchdog: {} keeps sending, but nothing reaches DRAM or leaves it",
                  stream.source->id().name());
  }

  static void checkStepsWithoutWaiting(int64_t steps) {
    if (steps == kMaxStepsWithoutWaiting)
      throw Error("watchdog: the script runs {} steps without waiting for data", steps);
  }

private:
  static constexpr int64_t kMaxWordsWithoutDram = int64_t{1} << 27;
  static constexpr int64_t kMaxStepsWithoutWaiting = int64_t{1} << 18;

  int64_t wordsSinceDram_ = 0;
};

} // namespace npuvae::sim
