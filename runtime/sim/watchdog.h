#pragma once

#include "runtime/sim/array_state.h"
#include "support/error.h"

namespace npuvae::sim {

/// Ends a run that would go on for ever. Shim tasks are finite, so such a run must go on without
/// touching DRAM. The limits lie far above any real job.
class Watchdog {
public:
  void noteMove(const Stream &stream, int64_t words) {
    noteMove(stream, words, stream.shimEnd() != nullptr);
  }

  void noteMove(const Stream &stream, int64_t words, bool touchesDram) {
    wordsSinceDram_ = touchesDram ? 0 : wordsSinceDram_ + words;
    if (wordsSinceDram_ > kMaxWordsWithoutDram)
      throw Error("watchdog: {} keeps sending, but nothing reaches DRAM or leaves it",
                  stream.source->id().name());
  }

  static void checkStepsWithoutWaiting(int64_t steps) {
    if (steps >= kMaxStepsWithoutWaiting)
      throw Error("watchdog: the script runs {} steps without waiting for data", steps);
  }

  static void checkStepsOfScript(int64_t steps) {
    if (steps >= kMaxStepsOfScript)
      throw Error("watchdog: the script runs {} steps, and no run has time for them", steps);
  }

private:
  static constexpr int64_t kMaxWordsWithoutDram = int64_t{1} << 27;
  static constexpr int64_t kMaxStepsWithoutWaiting = int64_t{1} << 18;
  /// Interpreting them alone takes a core longer than the 2 s that the driver allows.
  static constexpr int64_t kMaxStepsOfScript = int64_t{1} << 27;

  int64_t wordsSinceDram_ = 0;
};

} // namespace npuvae::sim
