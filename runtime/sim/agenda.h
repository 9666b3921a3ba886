#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <limits>

namespace npuvae::sim {

constexpr double kNever = std::numeric_limits<double>::infinity();

/// When each party is due. It is a tournament tree, which unlike a heap has no branch to
/// mispredict.
class Agenda {
public:
  static constexpr int kParties = 256;

  Agenda() {
    times_.fill(kNever);
    winners_.fill(std::bit_cast<uint64_t>(kNever));
  }

  /// The time is not negative, and replaces the party's last one.
  void set(int party, double time) {
    times_[party] = time;
    // Such doubles are ordered as their bits are. The last few make way for the party.
    uint64_t winner = (std::bit_cast<uint64_t>(time) & ~kPartyMask) | party;
    unsigned node = kParties + party;
    for (int level = 0; level < kLevels; ++level, node /= 2) {
      winners_[node] = winner;
      winner = std::min(winner, winners_[node ^ 1]);
    }
    winners_[kRoot] = winner;
  }

  int first() const { return static_cast<int>(winners_[kRoot] & kPartyMask); }
  double timeOf(int party) const { return times_[party]; }

private:
  static constexpr uint64_t kPartyMask = kParties - 1;
  static constexpr int kLevels = std::bit_width(kPartyMask);
  static constexpr int kRoot = 1;

  std::array<double, kParties> times_;
  std::array<uint64_t, 2 * kParties> winners_;
};

} // namespace npuvae::sim
