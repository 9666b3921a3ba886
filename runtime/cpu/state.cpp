#include "runtime/cpu/state.h"

#include "runtime/cpu/in_place.h"
#include "runtime/cpu/jobs.h"
#include "runtime/cpu/memory.h"

#include <map>

namespace npuvae::cpu {
namespace {

bool uses(const Stage &stage, BufferId buffer) {
  return std::ranges::count(buffersOf(stage), buffer) > 0;
}

/// The op list's only way to give an input as an output.
bool isPlainCopy(const ops::OpList &list, const ops::Op &op) {
  const auto holdsOnly = [&](size_t constant, float value) {
    return std::ranges::all_of(list.tensors[op.constants[constant]].elements<float>(),
                               [&](float each) { return each == value; });
  };
  return std::holds_alternative<ops::Affine>(op.params) && holdsOnly(0, 1) && holdsOnly(1, 0);
}

/// For each pair whose new value is another pair's old one and has no other use, that other pair.
/// Following these never leads in a circle.
std::map<size_t, size_t> findShifts(const ops::OpList &list, std::span<const meta::State> pairs) {
  std::map<size_t, size_t> shifts;
  for (size_t pair = 0; pair < pairs.size(); ++pair) {
    const ops::TensorId output = list.outputs[pairs[pair].output];
    const ops::Op &writer = *std::ranges::find(list.ops, output, &ops::Op::output);
    const auto source = std::ranges::find(
        pairs, writer.inputs[0], [&](const meta::State &each) { return list.inputs[each.input]; });
    const auto reads = [&](const ops::Op &op) { return std::ranges::count(op.inputs, output) > 0; };
    if (source == pairs.end() || !isPlainCopy(list, writer) || std::ranges::any_of(list.ops, reads))
      continue;
    size_t first = source - pairs.begin();
    while (shifts.contains(first))
      first = shifts.at(first);
    if (first != pair)
      shifts[pair] = source - pairs.begin();
  }
  return shifts;
}

/// Moves the row stage that makes a new state behind the old one's last reader, if nothing needs
/// its result before that. It can then write straight to the old one's place.
void delayWriter(Plan &plan, meta::State pair) {
  const std::vector<Lifetime> lifetimes = lifetimesOf(plan);
  const BufferId fresh = plan.outputs[pair.output].buffer;
  const int64_t lastRead = lifetimes[plan.inputs[pair.input].buffer].last;
  if (lifetimes[fresh].first >= lastRead)
    return;
  const auto writer = plan.stages.begin() + lifetimes[fresh].first;
  const auto end = plan.stages.begin() + lastRead + 1;
  // Reading an old state later would hold up its own successor.
  const bool readsState = std::ranges::any_of(plan.state, [&](meta::State other) {
    return uses(*writer, plan.inputs[other.input].buffer);
  });
  if (std::holds_alternative<RowStage>(*writer) && !readsState &&
      std::none_of(writer + 1, end, [&](const Stage &stage) { return uses(stage, fresh); }))
    std::rotate(writer, writer + 1, end);
}

/// The stages to add, by the index of the one that they follow.
using Carries = std::multimap<int64_t, CarryStage>;

class StreamCarrier {
public:
  StreamCarrier(Plan &plan, const ops::OpList &list, std::span<const meta::State> pairs)
      : plan_(plan), pairs_(pairs), shifts_(findShifts(list, pairs)) {
    for (const auto &[pair, source] : shifts_) {
      const BufferId copy = plan.outputs[pairs[pair].output].buffer;
      std::erase_if(plan.stages, [&](const Stage &stage) { return uses(stage, copy); });
      plan.buffers[copy].bytes = 0;
    }
    for (size_t pair = 0; pair < pairs.size(); ++pair)
      if (!shifts_.contains(pair))
        delayWriter(plan, pairs[pair]);
    lifetimes_ = lifetimesOf(plan);
  }

  Carries run() && {
    for (size_t pair = 0; pair < pairs_.size(); ++pair)
      if (!shifts_.contains(pair))
        carry(pair);
    return std::move(carries_);
  }

private:
  /// Carries the pairs that shift out of this one first. Gives the stage that its carry follows.
  int64_t carry(size_t pair) {
    const auto [input, output] = pairs_[pair];
    const Matrix &home = plan_.inputs[input];
    int64_t lastRead = lifetimes_[home.buffer].last;
    for (const auto &[reader, source] : shifts_)
      if (source == pair)
        lastRead = std::max(lastRead, carry(reader));

    if (const auto shift = shifts_.find(pair); shift != shifts_.end()) {
      const Matrix &older = plan_.inputs[pairs_[shift->second].input];
      return carries_.emplace(lastRead, CarryStage{older, home, output})->first;
    }
    const Matrix &fresh = plan_.outputs[output];
    const Lifetime &life = lifetimes_[fresh.buffer];
    const bool goesStraightHome = life.first > lastRead;
    if (goesStraightHome)
      plan_.buffers[fresh.buffer] = {
          .bytes = plan_.buffers[fresh.buffer].bytes, .overwrites = home.buffer, .isState = true};
    const CarryStage stage{fresh, goesStraightHome ? fresh : home, output};
    return carries_.emplace(std::max(lastRead, life.last), stage)->first;
  }

  Plan &plan_;
  std::span<const meta::State> pairs_;
  std::map<size_t, size_t> shifts_;
  std::vector<Lifetime> lifetimes_;
  Carries carries_;
};

Carries checkInSecondPlaces(Plan &plan, std::span<const meta::State> pairs) {
  const std::vector<Lifetime> lifetimes = lifetimesOf(plan);
  Carries checks;
  for (const meta::State &pair : pairs) {
    const Matrix &fresh = plan.outputs[pair.output];
    plan.buffers[fresh.buffer].isState = true;
    checks.emplace(lifetimes[fresh.buffer].last, CarryStage{fresh, fresh, pair.output});
  }
  return checks;
}

} // namespace

void keepState(Plan &plan, const ops::OpList &list, const runtime::KeptState &state) {
  plan.state = state.pairs;
  for (Buffer &buffer : plan.buffers)
    buffer.overwrites.reset();
  const Carries carries = state.isStream ? StreamCarrier(plan, list, state.pairs).run()
                                         : checkInSecondPlaces(plan, state.pairs);
  for (const meta::State &pair : state.pairs)
    plan.buffers[plan.inputs[pair.input].buffer].isState = true;
  int64_t added = 0;
  for (const auto &[after, carry] : carries)
    plan.stages.emplace(plan.stages.begin() + after + ++added, carry);
  overwriteDeadTensors(plan);
}

Job makeJob(const CarryStage &stage, const Addresses &addresses, int /*threads*/) {
  // A task's rows are still in the cache when it copies them.
  constexpr int64_t kValuesPerTask = 1 << 16;
  const Matrix &from = stage.from;
  const int64_t rowsPerTask = ceilDiv(kValuesPerTask, from.stride());
  return {.tasks = ceilDiv(from.rows, rowsPerTask),
          .scratchFloats = 0,
          .cost = kCostPerValue * static_cast<double>(from.rows * from.channels),
          .run = [&stage, &from, &addresses, rowsPerTask](int64_t task, float *) {
            const int64_t first = task * rowsPerTask;
            const int64_t end = std::min(first + rowsPerTask, from.rows);
            for (int64_t row = first; row < end; ++row)
              if (!runtime::isFinite(std::span(addresses.row(from, row), from.channels)))
                throw runtime::NonFiniteState{stage.output};
            if (stage.to.buffer != from.buffer)
              std::copy(addresses.row(from, first), addresses.row(from, end),
                        addresses.row(stage.to, first));
          }};
}

} // namespace npuvae::cpu
