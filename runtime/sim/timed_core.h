#pragma once

#include "runtime/sim/agenda.h"
#include "runtime/sim/array_state.h"
#include "runtime/sim/passages.h"
#include "runtime/sim/script_course.h"
#include "runtime/sim/sleepers.h"
#include "support/error.h"

namespace npuvae::sim {

enum class Pace : uint8_t {
  /// A core goes as far as the slots that it has allow, and notes when it gave each slot back.
  /// Nobody can tell, as long as only its rings use their locks.
  Ahead,
  /// A core uses no lock before its time has come. That suits any program, but is slower.
  InStep,
};

/// Thrown where a program would see that a core has run ahead.
struct NeedsCoresInStep : std::exception {};

/// A core in time. It goes through its script's course, in which only the locks take any effort.
class alignas(64) TimedCore {
public:
  /// What all cores of an array share.
  struct Context {
    const TimingOptions &options;
    Pace pace;
    core::KernelSet kernelSet;
    Courses &courses;
    Passages passages{options};
  };

  TimedCore(Core &core, TileState &tile, Sleepers &sleepers, Context &context)
      : locks_(tile.locks().data()), sleepers_(sleepers), pace_(context.pace), core_(core),
        memory_(tile.memory()), context_(context) {}

  /// Goes on as far as it can. Gives the time at which it is due again, or kNever if it waits for
  /// a lock.
  double advance(double now) {
    const double due = move_ ? playUntilHalt(now) : now;
    return due > now ? due : changeScripts(now);
  }
  bool awaits(int lock) const { return awaited_ == lock; }

  /// When the core gave the slot that a DMA has just taken with this lock. It may be yet to come.
  double whenGiven(int lock) const {
    const size_t newer = locks_[lock];
    const size_t ring = lock / 2;
    return newer < kRecentGifts ? giftTimes_[ring][(gifts_[ring] - 1 - newer) % kRecentGifts] : 0;
  }

  /// Whether it has used a lock at a time that is yet to come.
  bool isAheadOf(double now) const { return lastMove_ > now; }
  /// For a DMA that uses the tile's locks otherwise than a ring does. Throws NeedsCoresInStep.
  void requireInStep() const;

  /// With the move that is under way.
  Activity workSoFar() const;
  /// Tells the array's state what the core waits for.
  void handBack();

private:
  static constexpr int kNoLock = -1;

  /// A core stops rather than have more of a ring's gifts lie in the future.
  static constexpr size_t kRecentGifts = 8;

  double playUntilHalt(double now);
  double changeScripts(double now);
  void enterNextPassage();
  [[noreturn]] void throwFromHere(const Error &error) const;
  void enter(const Stretch *stretch);

  // What each move needs comes first, and fills one cache line.
  /// Null between scripts.
  const Move *move_ = nullptr;
  /// When the move's cycles are over.
  double time_ = 0;
  double lastMove_ = 0;
  int awaited_ = core::kScriptLock;
  /// For each ring. They wrap.
  std::array<uint8_t, core::kFifos> gifts_{};
  int *locks_;
  Sleepers &sleepers_;
  Pace pace_;
  alignas(64) std::array<std::array<double, kRecentGifts>, core::kFifos> giftTimes_{};

  Core &core_;
  std::span<std::byte> memory_;
  Context &context_;
  core::CoreProgram beforeHalt_{};
  /// What remains of each stretch around the passage's, the outermost first.
  std::vector<std::span<const Stretch *const>> remaining_;
  const Stretch *stretch_ = nullptr;
  const Passage *passage_ = nullptr;
  Activity beforePassage_;
};

} // namespace npuvae::sim
