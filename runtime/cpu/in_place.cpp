#include "runtime/cpu/in_place.h"

#include "runtime/cpu/memory.h"
#include "support/overloaded.h"

namespace npuvae::cpu {
namespace {

/// What a stage stores, and the steps that lead there from its last product or its source.
struct Ending {
  const Matrix *result = nullptr;
  std::span<const Step> steps;
};

Ending endingOf(const Stage &stage) {
  return std::visit(
      Overloaded{[](const RowStage &rows) { return Ending{&rows.result, rows.source.steps}; },
                 [](const ConvStage &conv) { return Ending{&conv.result, conv.steps}; },
                 [](const AmxStage &conv) { return Ending{&conv.result, conv.steps}; },
                 [](const DirectStage &conv) { return Ending{&conv.result, conv.steps}; },
                 [](const auto &) { return Ending(); }},
      stage);
}

void chooseOverwrites(Plan &plan, bool narrowsRows) {
  for (Buffer &buffer : plan.buffers)
    if (!buffer.isState)
      buffer.overwrites.reset();
  const std::vector<Lifetime> lifetimes = lifetimesOf(plan);
  for (int64_t index = 0; index < std::ssize(plan.stages); ++index) {
    const Stage &stage = plan.stages[index];
    const auto [result, steps] = endingOf(stage);
    if (!result || plan.buffers[result->buffer].isState)
      continue;
    const std::vector<BufferId> used = buffersOf(stage);
    const auto overwriteIfDead = [&, buffer = result->buffer](const Matrix &matrix) {
      if (lifetimes[matrix.buffer].last == index && std::ranges::count(used, matrix.buffer) == 1)
        plan.buffers[buffer].overwrites = matrix.buffer;
    };
    if (const Matrix *source = rowwiseSource(stage);
        source && (result->stride() == source->stride() ||
                   (narrowsRows && 2 * result->stride() <= source->stride())))
      overwriteIfDead(*source);
    for (const Step &step : steps)
      if (const auto *binary = std::get_if<step::Binary>(&step);
          binary && binary->other.stride() == result->stride())
        overwriteIfDead(binary->other);
  }
}

} // namespace

void overwriteDeadTensors(Plan &plan) {
  // Narrower rows keep all of a wide tensor's room for as long as they live, which may not pay.
  chooseOverwrites(plan, /*narrowsRows=*/false);
  const int64_t bytes = layOutMemory(plan).bytes;
  chooseOverwrites(plan, /*narrowsRows=*/true);
  if (layOutMemory(plan).bytes >= bytes)
    chooseOverwrites(plan, /*narrowsRows=*/false);
}

const Matrix *rowwiseSource(const Stage &stage) {
  const Source *source = nullptr;
  if (const auto *rows = std::get_if<RowStage>(&stage))
    source = &rows->source;
  if (const auto *conv = std::get_if<AmxStage>(&stage); conv && conv->geometry.isPlain(1))
    source = &conv->source;
  return source && !source->enlargement ? &source->matrix : nullptr;
}

int64_t endOfWave(const Plan &plan, const Stage &stage, int64_t first, int64_t tasks) {
  const Matrix *source = rowwiseSource(stage), *result = endingOf(stage).result;
  if (!source || plan.buffers[result->buffer].overwrites != source->buffer ||
      result->stride() == source->stride())
    return tasks;
  return std::clamp(first * source->stride() / result->stride(), first + 1, tasks);
}

} // namespace npuvae::cpu
