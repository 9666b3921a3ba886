#include "runtime/cpu/tuning.h"

#include "meta/bundle/model_interface.h"
#include "runtime/cpu/cpu_backend.h"
#include "runtime/cpu/jobs.h"
#include "runtime/cpu/memory.h"
#include "support/error.h"
#include "support/named_enum.h"

#include <hwy/targets.h>

#include <chrono>
#include <cmath>
#include <fstream>
#include <thread>

namespace npuvae::cpu {
namespace {

/// Raise this when a change to the kernels or the jobs could change which choice is fastest.
/// A processor with BF16 instructions has been through one change more.
const char *revision() {
  return bf16::chosenUnit() == bf16::Unit::None ? "1" : "2";
}

constexpr const char *kTaskSize = "task";
/// In the order of ConvAlgorithm.
constexpr std::array<std::string_view, 5> kAlgorithmNames = {"rows", "winograd", "gather",
                                                             "depthwise", "amx"};

/// A choice must beat the default by this much, so that noise does not move it.
constexpr double kLeastGain = 1.03;
/// No task size makes up for an algorithm that is this much slower than the best.
constexpr double kHopeless = 1.5;

int threadCount(int threads) {
  return threads > 0 ? threads : std::max<int>(1, std::thread::hardware_concurrency());
}

std::string processorName() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (!line.starts_with("model name"))
      continue;
    std::string name;
    for (const unsigned char c : line.substr(line.find(':') + 1))
      if (std::isalnum(c) || c == '.' || (!name.empty() && name.back() != '_'))
        name += std::isalnum(c) || c == '.' ? static_cast<char>(c) : '_';
    return name;
  }
  return "unknown";
}

std::string deviceName(int threads) {
  static const std::string processor = processorName();
  return fmt::format("cpu:{}:{}:{}", processor,
                     hwy::TargetName(hwy::SupportedAndGeneratedTargets().front()),
                     threadCount(threads));
}

/// All that the back end allocates besides its input, output and weights.
int64_t workspaceBytes(const Plan &plan, int threads) {
  int64_t bytes = layOutMemory(plan).bytes, scratchFloats = 0;
  const std::vector<bool> areWeights = findWeights(plan);
  for (BufferId id = 0; id < plan.buffers.size(); ++id)
    if (areWeights[id] || id == plan.inputs[0].buffer ||
        (id == plan.outputs[0].buffer && !plan.buffers[id].overwrites))
      bytes -= plan.buffers[id].bytes;
  const Addresses none;
  for (const Stage &stage : plan.stages)
    scratchFloats = std::max(scratchFloats, makeJob(stage, none, threads).scratchFloats);
  return std::max<int64_t>(bytes, 0) + threads * scratchFloats * int64_t{sizeof(float)};
}

class Stopwatch {
public:
  Stopwatch(const meta::ConvProblem &problem, int threads)
      : list_(problem.makeOpList()), threads_(threadCount(threads)),
        input_(elementCount(list_.tensors[list_.inputs[0]].type.shape)),
        output_(elementCount(list_.tensors[list_.outputs[0]].type.shape)) {
    for (size_t index = 0; index < input_.size(); ++index)
      input_[index] = Bf16::from(static_cast<float>(index % 251) / 125 - 1);
  }

  double milliseconds(const ConvChoice &choice) {
    return shortestMilliseconds(
        *runtime::makeTunedCpuBackend(list_, threads_, {{list_.outputs[0], choice}}), input_,
        output_);
  }

  meta::TunedAlgorithm describe(const ConvChoice &choice, double time) const {
    return {std::string(kAlgorithmNames.at(static_cast<size_t>(choice.algorithm))),
            {{kTaskSize, choice.taskSize}},
            time,
            workspaceBytes(makePlan(list_, {{list_.outputs[0], choice}}), threads_)};
  }

private:
  ops::OpList list_;
  int threads_;
  std::vector<Bf16> input_;
  std::vector<Bf16> output_;
};

std::optional<ConvChoice> findTunedChoice(const meta::ConvProblem &problem, int threads,
                                          const meta::TuningDb &database) {
  std::optional<ConvChoice> found;
  const auto use = [&](const meta::TunedAlgorithm &tuned) {
    const auto algorithm = findEnumerator<ConvAlgorithm>(kAlgorithmNames, tuned.name);
    if (!algorithm || tuned.parameters.size() != 1 || !tuned.parameters.contains(kTaskSize))
      throw Error("the cpu back end does not know {}", tuned.describe());
    const ConvChoice choice{*algorithm, tuned.parameters.at(kTaskSize)};
    if (!isLegal(choice, problem.geometry))
      throw Error("{} cannot compute this convolution", tuned.describe());
    found = choice;
  };
  database.consult(problem.key(), deviceName(threads), revision(), use);
  return found;
}

} // namespace

double shortestMilliseconds(runtime::Backend &backend, std::span<const Bf16> input,
                            std::span<Bf16> output) {
  using Clock = std::chrono::steady_clock;
  constexpr int kLeastRuns = 3, kMostRuns = 200;
  constexpr std::chrono::milliseconds kPatience{50};
  std::chrono::duration<double, std::milli> best{INFINITY};
  const Clock::time_point deadline = Clock::now() + kPatience;
  for (int run = 0; run < kLeastRuns || (run < kMostRuns && Clock::now() < deadline); ++run) {
    const Clock::time_point start = Clock::now();
    backend.decode(input, output, {});
    best = std::min<decltype(best)>(best, Clock::now() - start);
  }
  return best.count();
}

meta::TuningRecord tune(const meta::ConvProblem &problem, int threads) {
  struct Timed {
    ConvChoice choice;
    double milliseconds;
  };
  Stopwatch stopwatch(problem, threads);
  const std::vector<ConvChoice> candidates = candidateChoices(problem.geometry);
  std::vector<Timed> bests;
  for (const ConvChoice &choice : candidates)
    if (choice.taskSize == 0)
      bests.push_back({choice, stopwatch.milliseconds(choice)});

  const double fastest = std::ranges::min(bests, {}, &Timed::milliseconds).milliseconds;
  for (Timed &best : bests) {
    double toBeat = best.milliseconds / kLeastGain;
    if (best.milliseconds > kHopeless * fastest)
      continue;
    for (const ConvChoice &choice : candidates)
      if (choice.algorithm == best.choice.algorithm && choice.taskSize != 0)
        if (const double time = stopwatch.milliseconds(choice); time < toBeat)
          best = {choice, toBeat = time};
  }

  std::ranges::sort(bests, {}, &Timed::milliseconds);
  meta::TuningRecord record{problem.key(), deviceName(threads), revision()};
  for (const auto &[choice, milliseconds] : bests)
    record.ranking.push_back(stopwatch.describe(choice, milliseconds));
  return record;
}

ConvChoices findTunedChoices(const ops::OpList &list, int threads, const meta::TuningDb *database) {
  ConvChoices choices;
  for (const ops::Op &op : list.ops)
    if (database && std::holds_alternative<ops::Conv>(op.params))
      if (const auto choice = findTunedChoice(meta::ConvProblem::of(list, op), threads, *database))
        choices[op.output] = *choice;
  return choices;
}

} // namespace npuvae::cpu
