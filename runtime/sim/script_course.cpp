#include "runtime/sim/script_course.h"

#include "device/kernel_sets.h"
#include "device/kernel_table.h"
#include "device/script_place.h"
#include "npu_kernels/host/host_core.h"
#include "runtime/sim/watchdog.h"

#include <algorithm>
#include <cstring>

namespace npuvae::sim {
namespace {

using core::Opcode;

constexpr Opcode kLastKernel = std::rbegin(core::kKernels)->opcode;

/// Rounds are joined until they have so many steps, so that a long loop is a row of like
/// stretches.
constexpr int64_t kStepsToJoin = 256;
constexpr size_t kMostParts = 4096;
/// A loop is no longer looked up once it has been new so many more times than known. Those that
/// depend on a tile's place never come again.
constexpr int kPatience = 4;
/// The outcomes of loops seldom serve beyond their job, so they are forgotten now and then.
constexpr size_t kMostOutcomes = 4096;

void requireKernels(const Stretch &stretch, core::KernelSet loaded) {
  if ((stretch.sets & core::only(loaded)) != 0)
    return;
  for (const Stretch *part : stretch.parts)
    requireKernels(*part, loaded);
  core::requireKernel(loaded, stretch.step.header.opcode);
}

} // namespace

/// Runs the core program on one script, with locks that never make it wait. A script has no state
/// but its own text, so a loop that starts as it once did, and keeps to itself, ends as it did.
class Courses::Interpreter {
  /// Addresses in a core.
  struct Range {
    int32_t first;
    int32_t end;

    bool holds(int32_t address) const { return first <= address && address < end; }
    bool holds(Range other) const { return first <= other.first && other.end <= end; }
    void include(Range other) { *this = {std::min(first, other.first), std::max(end, other.end)}; }
  };

  struct Loop {
    Range text;
    /// The longest other loop that starts with the same step, and lies inside this one.
    Loop *inner = nullptr;
    int patience = kPatience;
  };

public:
  Interpreter(Courses &courses, const core::CoreProgram &started, std::span<std::byte> memory)
      : courses_(courses), memory_(memory), hardware_(memory, locks_), scope_(hardware_),
        program_(started), next_(&program_.peek()) {}

  Course run() {
    Loop script{findLoops()};
    script.inner = outermostAt(script.text.first);
    // The text may lie behind a jump.
    if (position() != script.text.first)
      execute();
    recallOrFollow(script, courses_.ofScripts_);
    // Only a script that jumps out of its text is still running.
    Loop anywhere{{0, static_cast<int32_t>(memory_.size())}};
    follow(anywhere);
    trail_.push_back(&courses_.stretches_.ofSteering(Opcode::Halt));
    return {&courses_.stretches_.of(trail_), program_};
  }

private:
  int32_t position() const { return static_cast<int32_t>(hardware_.addressOf(next_)); }
  std::span<std::byte> bytesOf(Range range) const {
    return memory_.subspan(range.first, range.end - range.first);
  }

  /// Gives the script's text, which ends with its first Halt.
  Range findLoops() {
    const int32_t first = device::scriptTextIn(memory_).first;
    Range text{first, first};
    while (text.end < core::kFirstBufferAddress) {
      core::Step step;
      std::memcpy(&step, &memory_[text.end], sizeof(step));
      text.end += step.header.bytes;
      if (step.header.opcode == Opcode::Halt || step.header.bytes == 0)
        break;
      if (const int32_t target = step.operands[1]; step.header.opcode == Opcode::Repeat &&
                                                   text.holds(target) &&
                                                   target < core::kFirstBufferAddress) {
        Loop *&outermost = outermost_[target / sizeof(int32_t)];
        outermost = &loops_.emplace_back(Loop{{target, text.end}, outermost});
      }
    }
    return text;
  }

  Loop *outermostAt(int32_t address) const {
    return address < core::kFirstBufferAddress ? outermost_[address / sizeof(int32_t)] : nullptr;
  }

  /// Goes on until the script leaves the loop, or is about to halt.
  void follow(const Loop &loop) {
    size_t firstLoose = trail_.size();
    int64_t stepsJoined = steps_;
    while (loop.text.holds(position()) && next_->header.opcode != Opcode::Halt) {
      const bool startsRound = position() == loop.text.first;
      if ((startsRound && steps_ - stepsJoined >= kStepsToJoin) ||
          trail_.size() - firstLoose >= kMostParts) {
        join(firstLoose++);
        stepsJoined = steps_;
      }
      Loop *inner = startsRound ? loop.inner : outermostAt(position());
      if (!inner || inner->text.first != position() || !loop.text.holds(inner->text))
        execute();
      else if (inner->patience > 0)
        recallOrFollow(*inner, courses_.ofLoops_);
      else
        follow(*inner);
    }
  }

  void recallOrFollow(Loop &loop, Outcomes &outcomes) {
    const std::span<std::byte> text = bytesOf(loop.text);
    if (const auto known = outcomes.find(keyOf(text)); known != outcomes.end()) {
      ++loop.patience;
      std::ranges::copy(known->second.text, text.begin());
      program_ = known->second.program;
      next_ = &program_.peek();
      written_.include(loop.text);
      return note(*known->second.stretch);
    }
    --loop.patience;
    std::string key = key_;
    const size_t firstPart = trail_.size();
    const Range writtenBefore = std::exchange(written_, loop.text);
    follow(loop);
    if (trail_.size() > firstPart && loop.text.holds(written_))
      outcomes.emplace(std::move(key),
                       Outcome{join(firstPart), program_, {text.begin(), text.end()}});
    written_.include(writtenBefore);
  }

  const std::string &keyOf(std::span<const std::byte> text) {
    static_assert(std::has_unique_object_representations_v<core::CoreProgram>);
    key_.clear();
    for (const std::span<const std::byte> part : std::initializer_list<std::span<const std::byte>>{
             std::as_bytes(std::span(&program_, 1)),
             bytesOf({core::kScriptAddress, core::kDiscardedAddress}), text})
      key_.append(reinterpret_cast<const char *>(part.data()), part.size());
    return key_;
  }

  [[gnu::always_inline]] void execute() {
    const core::Step &step = *next_;
    const Opcode opcode = step.header.opcode;
    if (opcode > kLastKernel)
      core::compute(step); // It refuses the opcode.
    if (!steersScript(opcode)) {
      note(courses_.stretches_.of(step));
      program_.skip();
    } else {
      for (const int32_t use : step.header.uses)
        if (use != core::kDiscardedAddress)
          written_.include({use, use + static_cast<int32_t>(sizeof(int32_t))});
      const bool usesRing = opcode == Opcode::Take || opcode == Opcode::Give;
      const auto ring = static_cast<core::Fifo>(usesRing ? step.operands[0] : 0);
      if (usesRing)
        locks_.fill(1);
      program_.step();
      note(courses_.stretches_.ofSteering(opcode, ring));
    }
    next_ = &program_.peek();
  }

  [[gnu::always_inline]] void note(const Stretch &stretch) {
    trail_.push_back(&stretch);
    steps_ += stretch.steps;
    stepsSinceLock_ = stretch.usesLocks ? 0 : stepsSinceLock_ + stretch.steps;
    Watchdog::checkStepsWithoutWaiting(stepsSinceLock_);
    Watchdog::checkStepsOfScript(steps_);
  }

  /// Makes one stretch of the trail's end.
  const Stretch *join(size_t firstPart) {
    const Stretch *joined = &courses_.stretches_.of(std::span(trail_).subspan(firstPart));
    trail_.resize(firstPart);
    return trail_.emplace_back(joined);
  }

  Courses &courses_;
  std::span<std::byte> memory_;
  std::array<int, core::kScriptLock + 1> locks_{};
  core::HostCore hardware_;
  core::HostCore::Scope scope_;
  core::CoreProgram program_;
  const core::Step *next_;

  std::deque<Loop> loops_;
  /// By the word at which they start.
  std::array<Loop *, core::kFirstBufferAddress / sizeof(int32_t)> outermost_{};

  /// All that has been executed.
  std::vector<const Stretch *> trail_;
  int64_t steps_ = 0;
  int64_t stepsSinceLock_ = 0;
  /// Covers what has been written since the innermost loop that may be remembered began.
  Range written_{};
  std::string key_;
};

Course Courses::of(const core::CoreProgram &started, std::span<std::byte> memory,
                   core::KernelSet loaded) {
  const std::scoped_lock lock(mutex_);
  if (ofLoops_.size() > kMostOutcomes)
    ofLoops_.clear();
  const Course course = Interpreter(*this, started, memory).run();
  requireKernels(*course.whole, loaded);
  return course;
}

} // namespace npuvae::sim
