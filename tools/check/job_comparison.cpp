#include "tools/check/job_comparison.h"

#include "device/argument_names.h"
#include "runtime/host_image.h"
#include "runtime/sim/sim_backend.h"
#include "runtime/sim/simulator.h"
#include "support/error_context.h"

#include <ranges>

namespace npuvae::tool {
namespace {

using device::DeviceTensor;

/// Takes the words that a job has written, which are those that the simulator has not left
/// poisoned. A long layer's jobs each write a part of its tensors.
void mergeWritten(std::vector<std::byte> &tensor, std::span<const std::byte> from,
                  std::span<const std::byte> simulated) {
  tensor.resize(from.size(), sim::kPoison);
  for (size_t word = 0; word + device::kWordBytes <= from.size(); word += device::kWordBytes)
    if (std::ranges::count(simulated.subspan(word, device::kWordBytes), sim::kPoison) !=
        device::kWordBytes)
      std::ranges::copy(from.subspan(word, device::kWordBytes), &tensor[word]);
}

/// For each byte of the job's output, the index of the tile that makes it: the job runs once more,
/// and cores and shims send a tile's index in place of their data.
std::vector<std::byte> traceMakers(const LoneJob &job, int threads) {
  std::vector<std::byte> input(bufferBytesOf(job.program.inputs));
  std::vector<std::byte> output(bufferBytesOf(job.program.outputs));
  std::vector<std::byte> weights(job.program.weights.size());
  sim::Simulator simulator(runtime::kernelSetsOf(job.program).front(), {input, output, {}, weights},
                           threads);
  simulator.setHooks({.onMove = [](const sim::Stream &stream, std::span<std::byte> data) {
    const device::Tile source = stream.source->id().tile;
    if (source.kind() == device::TileKind::Memtile)
      return;
    const device::Tile maker = {source.column, std::max(source.row, device::kMemtileRow)};
    std::ranges::fill(data, static_cast<std::byte>(maker.index()));
  }});
  simulator.run(job.program.streams.front());
  return output;
}

int64_t valuesOf(const std::vector<device::HostLayout> &layouts, const std::vector<Shape> &shapes) {
  int64_t values = 0;
  for (size_t port = 0; port < layouts.size(); ++port)
    values += layouts[port].parts() * elementCount(shapes.at(port));
  return values;
}

/// Failing to open says nothing about a job, so that stays an error.
std::optional<std::string> failureOf(runtime::Backend &opened, std::span<const Bf16> inputs,
                                     std::span<Bf16> outputs) {
  try {
    opened.decode(inputs, outputs, {});
  } catch (const Error &error) {
    return error.what();
  }
  return std::nullopt;
}

bool isUsedAfter(const device::LayerMap &map, size_t job, int64_t tensor) {
  return map.tensors[tensor].buffer == "output" ||
         std::ranges::any_of(std::span(map.layers).subspan(job + 1), [&](const auto &later) {
           return std::ranges::count(later.inputs, tensor) > 0;
         });
}

} // namespace

JobComparison::JobComparison(runtime::Npu npu, const device::DeviceProgram &program,
                             std::vector<Shape> inputShapes, std::vector<Shape> outputShapes,
                             std::vector<Bf16> inputs, int threads)
    : npu_(std::move(npu)), program_(program), inputShapes_(std::move(inputShapes)),
      outputShapes_(std::move(outputShapes)), inputs_(std::move(inputs)), threads_(threads),
      splitter_(program) {
  runtime::requireRunnable(program);
  for (const core::KernelSet set : runtime::kernelSetsOf(program))
    runtime::requireOverlayFiles(only(set));
  const runtime::HostImages images(program.inputs, inputShapes_);
  inputBuffer_.resize(bufferBytesOf(program.inputs));
  images.scatter(inputs_, 0, inputBuffer_);
}

std::span<const std::byte> JobComparison::simulated(int64_t tensor) const {
  if (const auto found = written_.find(tensor); found != written_.end())
    return found->second;
  const DeviceTensor &given = program_.layerMap.tensors[tensor];
  if (given.buffer != "input")
    throw Error("no job writes {} before it is read; compile the model again", given.name);
  return std::span(inputBuffer_).subspan(given.offset, given.bytes);
}

std::vector<Bf16> JobComparison::inputOf(const LoneJob &job, const Contents &instead) const {
  std::vector<Bf16> input(elementCount(job.reads.shape));
  for (const auto [tensor, offset] : job.reads.offsets)
    std::ranges::copy(instead.contains(tensor) ? instead.at(tensor) : simulated(tensor),
                      &std::as_writable_bytes(std::span(input))[offset]);
  return input;
}

JobResult JobComparison::compareNextJob(Setting setting) {
  const LoneJob job = splitter_.next();
  std::vector<Bf16> expected(elementCount(job.writes.shape));
  within("the simulator cannot run " + program_.layerMap.layers[job_].name + " alone", [&] {
    runtime::makeSimBackend(job.program, {job.reads.shape}, {job.writes.shape}, threads_)
        ->decode(inputOf(job, {}), expected, {});
  });

  std::vector<Bf16> actual(expected.size());
  if (auto failure =
          setting == Setting::Alone ? runAlone(job, actual) : runAfterEarlierJobs(job, actual))
    return {.failure = std::move(failure)};

  JobResult result;
  for (const int64_t tensor : std::views::keys(job.reads.offsets))
    result.readsOtherMoments |=
        npuMoments_.contains(tensor) && npuMoments_.at(tensor) != written_.at(tensor);
  judge(job, std::as_bytes(std::span(expected)), std::as_bytes(std::span(actual)), result);
  keepResults(job, std::as_bytes(std::span(expected)), std::as_bytes(std::span(actual)), setting);
  ++job_;
  return result;
}

std::optional<std::string> JobComparison::runAlone(const LoneJob &job,
                                                   std::span<Bf16> actual) const {
  return failureOf(*makeXrtBackend(npu_, job.program, {job.reads.shape}, {job.writes.shape}),
                   inputOf(job, npuMoments_), actual);
}

std::optional<std::string> JobComparison::runAfterEarlierJobs(const LoneJob &job,
                                                              std::span<Bf16> actual) const {
  const auto npu = makeXrtBackend(npu_, cutShortAfter(program_, job_), inputShapes_, outputShapes_);
  std::vector<Bf16> outputs(valuesOf(program_.outputs, outputShapes_));
  if (auto failure = failureOf(*npu, inputs_, outputs))
    return failure;
  for (const auto [index, offset] : job.writes.offsets) {
    const DeviceTensor &tensor = program_.layerMap.tensors[index];
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the splitter has checked the names
    const overlay::Argument buffer = overlay::findArgument(tensor.buffer).value();
    std::ranges::copy(npu->readBack(buffer).subspan(tensor.offset, tensor.bytes),
                      &std::as_writable_bytes(actual)[offset]);
  }
  return std::nullopt;
}

void JobComparison::judge(const LoneJob &job, std::span<const std::byte> expected,
                          std::span<const std::byte> actual, JobResult &result) const {
  for (const auto [index, offset] : job.writes.offsets) {
    const DeviceTensor &tensor = program_.layerMap.tensors[index];
    if (!hasValues(tensor))
      continue;
    TensorJudgement judgement = judgeTensor(tensor, expected.subspan(offset, tensor.bytes),
                                            actual.subspan(offset, tensor.bytes));
    result.deviation += judgement.deviation;
    if (judgement.wrong.empty())
      continue;
    const std::vector<std::byte> makers = traceMakers(job, threads_);
    const auto makerOf = [&](const PieceOfValues::Value &value) {
      const auto tile = static_cast<int>(makers[offset + value.byte]);
      return device::Tile{tile / device::kRows, tile % device::kRows};
    };
    WrongTensor wrong{.tensor = index, .firstTile = makerOf(judgement.wrong.front())};
    for (const PieceOfValues::Value &value : judgement.wrong)
      wrong.tiles.insert(makerOf(value));
    wrong.judgement = std::move(judgement);
    result.wrong.push_back(std::move(wrong));
  }
}

void JobComparison::keepResults(const LoneJob &job, std::span<const std::byte> expected,
                                std::span<const std::byte> actual, Setting setting) {
  for (const auto [index, offset] : job.writes.offsets) {
    const DeviceTensor &tensor = program_.layerMap.tensors[index];
    const auto ours = expected.subspan(offset, tensor.bytes);
    const auto theirs = actual.subspan(offset, tensor.bytes);
    const bool followsNpu = setting == Setting::AfterEarlierJobs && hasValues(tensor);
    mergeWritten(written_[index], followsNpu ? theirs : ours, ours);
    if (!hasValues(tensor))
      mergeWritten(npuMoments_[index], theirs, ours);
  }
  std::erase_if(written_, [&](const auto &each) {
    return !isUsedAfter(program_.layerMap, job_, each.first);
  });
}

std::optional<std::string> JobComparison::decodeOnNpu(const device::DeviceProgram &program,
                                                      std::span<Bf16> outputs) const {
  return failureOf(*makeXrtBackend(npu_, program, inputShapes_, outputShapes_), inputs_, outputs);
}

WholeResult JobComparison::compareWhole() const {
  std::vector<Bf16> actual(valuesOf(program_.outputs, outputShapes_));
  WholeResult result{.failure = decodeOnNpu(program_, actual)};
  if (result.failure) {
    const auto earlierJobs = std::views::iota(size_t{0}, program_.layerMap.layers.size() - 1);
    result.failingJob =
        std::ranges::partition_point(
            earlierJobs,
            [&](size_t job) { return !decodeOnNpu(cutShortAfter(program_, job), actual); }) -
        earlierJobs.begin();
    return result;
  }

  std::vector<std::byte> buffer(bufferBytesOf(program_.outputs));
  for (const auto &[tensor, bytes] : written_)
    std::ranges::copy(bytes, &buffer[program_.layerMap.tensors[tensor].offset]);
  std::vector<Bf16> expected(actual.size());
  runtime::HostImages(program_.outputs, outputShapes_).gather(buffer, expected, 0);
  for (size_t index = 0; index < actual.size(); ++index)
    result.deviation.add(expected[index].toFloat(), actual[index].toFloat());
  return result;
}

std::optional<FaultyJob> JobComparison::findFaultInSequence() const {
  JobComparison again(npu_, program_, inputShapes_, outputShapes_, inputs_, threads_);
  for (size_t job = 0; job < program_.layerMap.layers.size(); ++job)
    if (JobResult result = again.compareNextJob(Setting::AfterEarlierJobs);
        result.failure || !result.wrong.empty())
      return FaultyJob{job, std::move(result)};
  return std::nullopt;
}

} // namespace npuvae::tool
