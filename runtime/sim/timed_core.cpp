#include "runtime/sim/timed_core.h"

namespace npuvae::sim {
namespace {

/// A longer stretch is played part by part, which keeps the passages few and small.
constexpr int64_t kMostStepsInPassage = 2048;

} // namespace

/// Gives the time of the move that it stops before. That is no later than now only for a Halt.
double TimedCore::playUntilHalt(double now) {
  const double horizon = pace_ == Pace::InStep ? now : kNever;
  const Move *move = move_;
  double time = std::max(time_, now);
  awaited_ = kNoLock;
  const auto stop = [&](double due) {
    move_ = move;
    time_ = time;
    return due;
  };
  while (true) {
    const auto [cycles, kind, lock] = *move;
    if (kind == Move::Kind::Take && time <= horizon) {
      if (locks_[lock] == 0) {
        awaited_ = lock;
        // Other cores' turns come first, which is time enough to fetch the next moves.
        __builtin_prefetch(move + 4);
        return stop(kNever);
      }
      --locks_[lock];
    } else if (kind == Move::Kind::Give && time <= horizon) {
      const size_t ring = lock / 2;
      double &oldestGift = giftTimes_[ring][gifts_[ring] % kRecentGifts];
      const bool overflows = locks_[lock] == device::kMaxLockValue;
      if (oldestGift > now || (overflows && time > now))
        return stop(time);
      if (overflows)
        throwFromHere(Error("lock overflow: lock {} is raised to {}", lock, locks_[lock] + 1));
      ++locks_[lock];
      ++gifts_[ring];
      oldestGift = time;
      sleepers_.wake(lock);
    } else if (kind == Move::Kind::EndOfPassage) {
      time_ = time;
      enterNextPassage();
      move = move_;
      time = time_;
      continue;
    } else {
      return stop(time);
    }
    lastMove_ = time;
    time += (++move)->cycles;
  }
}

/// The core's own program ends and starts each script, so the array's state knows when one runs.
/// The firmware waits for the end, which is therefore never done ahead of time.
double TimedCore::changeScripts(double now) {
  if (std::exchange(move_, nullptr)) {
    beforePassage_ += passage_->work;
    core_.program = beforeHalt_;
  }
  awaited_ = core::kScriptLock;
  Course course{};
  try {
    const core::HostCore::Scope scope(core_.hardware);
    core_.program.step();
    if (!core_.program.runsScript())
      return kNever;
    course = context_.courses.of(core_.program, memory_, context_.kernelSet);
  } catch (const Error &error) {
    throwFromHere(error);
  }
  beforeHalt_ = course.beforeHalt;
  remaining_.clear();
  time_ = now;
  enter(course.whole);
  return playUntilHalt(now);
}

void TimedCore::enterNextPassage() {
  beforePassage_ += passage_->work;
  while (remaining_.back().empty())
    remaining_.pop_back();
  const Stretch *next = remaining_.back().front();
  remaining_.back() = remaining_.back().subspan(1);
  enter(next);
}

void TimedCore::enter(const Stretch *stretch) {
  const auto &onSpan = context_.options.onSpan;
  // Each kernel has a span of its own.
  const int64_t mostSteps = onSpan ? 1 : kMostStepsInPassage;
  for (; stretch->steps > mostSteps; stretch = stretch->parts.front())
    remaining_.push_back(std::span(stretch->parts).subspan(1));
  stretch_ = stretch;
  try {
    passage_ = &context_.passages.of(*stretch);
  } catch (const Error &error) {
    throwFromHere(error);
  }
  move_ = passage_->moves.data();
  const double start = std::exchange(time_, time_ + move_->cycles);
  if (const Activity &work = passage_->work; onSpan && !steersScript(stretch->step.header.opcode))
    onSpan({core_.tile, work.macs > 0 ? "matrix" : "vector", start + work.scriptCycles, time_});
}

void TimedCore::throwFromHere(const Error &error) const {
  throw Error("{} (on {})", error.what(), core_.tile.name());
}

void TimedCore::requireInStep() const {
  if (pace_ != Pace::InStep)
    throw NeedsCoresInStep();
}

Activity TimedCore::workSoFar() const {
  Activity work = beforePassage_;
  if (move_)
    work += context_.passages.workUpTo(*stretch_, move_ - passage_->moves.data());
  return work;
}

void TimedCore::handBack() {
  if (move_ && awaited_ != kNoLock)
    core_.hardware.acquire(awaited_, 1);
}

} // namespace npuvae::sim
