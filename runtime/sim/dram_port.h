#pragma once

#include "device/descriptor.h"

#include <array>
#include <limits>
#include <vector>

namespace npuvae::sim {

/// How many bytes' worth of the port's time each byte of a shim descriptor takes.
double portLoadOf(const device::Descriptor &descriptor);

/// The one port that all shims share. Where the transfers under way ask for more than it gives,
/// all slow down in proportion. Times are in cycles.
class DramPort {
public:
  struct Transfer {
    /// The caller's name for it.
    int id;
    bool reads;
    double load;
    double bytes;
  };

  void start(const Transfer &transfer, double now);

  /// When the next transfer will end if none starts before, or infinity.
  double nextEnd() const { return nextEnd_; }

  /// Ends that transfer and gives its id.
  int finishNext();

  /// The time that the port would have needed for all it has moved, had it never been idle.
  double busyCycles() const { return busyCycles_; }

private:
  struct UnderWay {
    /// The way's `moved` at its end.
    double endsAt;
    double load;
    int id;
  };

  /// Reading or writing. All its transfers go at one rate, so one count of bytes serves them all.
  struct Way {
    /// The last is the first to end.
    std::vector<UnderWay> transfers;
    double load = 0;
    /// Bytes per cycle, and bytes since the way was last idle, for any one transfer.
    double rate = 0;
    double moved = 0;
  };

  void advanceTo(double now);
  void share();

  std::array<Way, 2> ways_;
  double now_ = 0;
  double nextEnd_ = std::numeric_limits<double>::infinity();
  size_t endsNext_ = 0;
  double utilisation_ = 0;
  double busyCycles_ = 0;
};

} // namespace npuvae::sim
