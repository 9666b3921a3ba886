#include "runtime/sim/cycle_model.h"

#include "device/host_access.h"
#include "runtime/host_image.h"
#include "runtime/sim/timed_array.h"
#include "support/thread_pool.h"

#include <utility>

namespace npuvae::sim {
namespace {

template <typename Combine>
Activity combined(Activity a, const Activity &b, Combine combine) {
  for (const auto count : {&Activity::bytesRead, &Activity::bytesWritten, &Activity::macs})
    a.*count = combine(a.*count, b.*count);
  for (const auto cycles :
       {&Activity::cycles, &Activity::matrixCycles, &Activity::vectorCycles,
        &Activity::scriptCycles, &Activity::dramCycles, &Activity::firmwareCycles})
    a.*cycles = combine(a.*cycles, b.*cycles);
  return a;
}

Timing followAt(Pace pace, const device::DeviceProgram &program, const TimingOptions &options,
                Courses &courses) {
  runtime::requireRunnable(program);
  const std::vector<core::KernelSet> kernelSets = runtime::kernelSetsOf(program);
  // The image before this one has left its last overlay loaded.
  TimedArray array(kernelSets.back(), {}, options, courses, pace);
  const std::vector<device::Layer> &layers = program.layerMap.layers;
  Timing timing;
  Activity layerStart;
  for (int64_t run = 0; run < std::ssize(program.streams); ++run) {
    // A layer ends where the next one starts.
    std::vector<int64_t> layerEnds;
    for (size_t next = 1; next < layers.size(); ++next)
      if (layers[next].run == run && layers[next - 1].run == run)
        layerEnds.push_back(layers[next].firstByte);
    array.load(kernelSets[run]);
    MappedBuffers arguments;
    std::ranges::transform(device::bufferSizesOf(program, run), arguments.begin(),
                           [](int64_t bytes) { return MappedBuffer{bytes}; });
    array.map(arguments);
    for (const Activity &soFar : array.run(program.streams[run], layerEnds))
      timing.layers.push_back(soFar - std::exchange(layerStart, soFar));
    timing.runs.push_back(layerStart - std::exchange(timing.total, layerStart));
  }
  if (layers.empty())
    timing.layers.clear();
  else if (timing.layers.size() != layers.size())
    throw Error("the bundle's layers do not fit its instruction streams");
  return timing;
}

Timing follow(const device::DeviceProgram &program, const TimingOptions &options,
              Courses &courses) {
  // Spans cannot be taken back, so with them there is no second try.
  if (options.onSpan)
    return followAt(Pace::InStep, program, options, courses);
  try {
    return followAt(Pace::Ahead, program, options, courses);
  } catch (const NeedsCoresInStep &) {
    return followAt(Pace::InStep, program, options, courses);
  }
}

} // namespace

Activity &Activity::operator+=(const Activity &more) {
  return *this = combined(*this, more, std::plus());
}

Activity Activity::operator-(const Activity &earlier) const {
  return combined(*this, earlier, std::minus());
}

Activity Activity::operator*(int64_t times) const {
  return combined(*this, {}, [times](auto value, auto) { return value * times; });
}

Timing modelTiming(const device::DeviceProgram &program, const TimingOptions &options) {
  Courses courses;
  return follow(program, options, courses);
}

std::vector<Timing> modelTimings(const device::DeviceProgram &program,
                                 std::span<const timing::Assumptions> assumptions) {
  Courses courses;
  std::vector<Timing> timings(assumptions.size());
  ThreadPool(static_cast<int>(assumptions.size()))
      .forEach(std::ssize(assumptions), [&](int64_t index, int) {
        timings[index] = follow(program, {.assumptions = assumptions[index]}, courses);
      });
  return timings;
}

} // namespace npuvae::sim
