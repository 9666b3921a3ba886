#pragma once

#include "runtime/include/npuvae/npuvae.h"

#include <chrono>

namespace npuvae::runtime {

/// Unwinds a back end. It is no Error, so nothing on the way mistakes it for a failure.
struct Cancelled {};

/// Turns whatever a back end reports into the calls that npuvae_progress_callback promises.
class ProgressReporter {
public:
  explicit ProgressReporter(const npuvae_decode_options &options) : options_(options) {}

  /// Throws Cancelled from the moment that the callback asks for it. A back end may report again
  /// while its other threads come to a halt.
  void advance(double fraction) {
    if (options_.progress && !cancelled_ && fraction > reported_ && fraction < 1 && isDue()) {
      reported_ = fraction;
      reportedAt_ = Clock::now();
      cancelled_ = options_.progress(fraction, options_.user_data) != 0;
    }
    if (cancelled_)
      throw Cancelled();
  }

  void finish() const {
    if (options_.progress)
      options_.progress(1, options_.user_data);
  }

private:
  using Clock = std::chrono::steady_clock;

  bool isDue() const {
    const std::chrono::duration<double> interval(options_.progress_interval_seconds);
    return reported_ < 0 || Clock::now() - reportedAt_ >= interval;
  }

  npuvae_decode_options options_;
  double reported_ = -1;
  Clock::time_point reportedAt_;
  bool cancelled_ = false;
};

} // namespace npuvae::runtime
