#include "runtime/sim/sim_backend.h"

#include "runtime/array_backend.h"
#include "runtime/host_image.h"
#include "runtime/sim/simulator.h"
#include "support/error.h"
#include "support/error_context.h"

#include <algorithm>

namespace npuvae::runtime {
namespace {

class SimBackend final : public ArrayBackend {
public:
  SimBackend(device::DeviceProgram program, const std::vector<Shape> &inputShapes,
             const std::vector<Shape> &outputShapes, int threads, const KeptState &state)
      : ArrayBackend(program, inputShapes, outputShapes, state), program_(std::move(program)),
        swappedStreams_(swappedStreamsOf(program_)), kernelSets_(kernelSetsOf(program_)),
        threads_(threads), input_(bufferBytesOf(program_.inputs)),
        output_(bufferBytesOf(program_.outputs)), scratch_(program_.scratchBytes),
        simulator_(makeSimulator(kernelSets_.front())) {}

private:
  void *inputBuffer(size_t port) override { return bytesOf(inputPlaces()[port]).data(); }
  void *outputBuffer(size_t port) override { return bytesOf(outputPlaces()[port]).data(); }

  std::span<std::byte> bytesOf(const Place &place) {
    return std::span(place.buffer == overlay::Argument::Input ? input_ : output_)
        .subspan(place.firstByte, place.bytes);
  }

  void run(const Progress &progress) override {
    const auto &streams = isSwapped() ? swappedStreams_ : program_.streams;
    double allBytes = 0;
    for (const auto &stream : streams)
      allBytes += static_cast<double>(stream.size());
    double doneBytes = 0;

    // A decode that ends early leaves the array in the middle of a run, so it is not kept.
    auto simulator = std::move(simulator_);
    // Stale results must not hide a read of something that this decode has not written.
    std::ranges::fill(scratch_, sim::kPoison);
    for (const Place &place : outputPlaces())
      std::ranges::fill(bytesOf(place), sim::kPoison);
    for (size_t run = 0; run < streams.size(); ++run) {
      const auto bytes = static_cast<double>(streams[run].size());
      // Another overlay starts on a fresh array. Only the host buffers last.
      if (!simulator || simulator->kernelSet() != kernelSets_[run])
        simulator = makeSimulator(kernelSets_[run]);
      simulator->map(argumentsOf(run));
      within(fmt::format("simulated NPU run {}", run),
             [&] { simulator->run(streams[run], partOf(progress, doneBytes, bytes, allBytes)); });
      doneBytes += bytes;
    }
    simulator_ = std::move(simulator);
  }

  std::unique_ptr<sim::Simulator> makeSimulator(core::KernelSet kernelSet) {
    return std::make_unique<sim::Simulator>(kernelSet, sim::HostBuffers{}, threads_);
  }

  sim::HostBuffers argumentsOf(size_t run) {
    const std::span<std::byte> buffers[] = {input_, output_, scratch_, program_.weights};
    sim::HostBuffers arguments;
    std::ranges::transform(program_.argumentsOf(run), arguments.begin(), [&](device::Binding each) {
      return buffers[static_cast<int>(each.buffer)].subspan(each.firstByte);
    });
    return arguments;
  }

  device::DeviceProgram program_;
  std::vector<std::vector<std::byte>> swappedStreams_;
  std::vector<core::KernelSet> kernelSets_;

  int threads_;
  std::vector<std::byte> input_;
  std::vector<std::byte> output_;
  std::vector<std::byte> scratch_;
  std::unique_ptr<sim::Simulator> simulator_;
};

} // namespace

std::unique_ptr<ImageBackend> makeSimBackend(device::DeviceProgram program,
                                             const std::vector<Shape> &inputShapes,
                                             const std::vector<Shape> &outputShapes, int threads,
                                             const KeptState &state) {
  requireRunnable(program);
  return std::make_unique<SimBackend>(std::move(program), inputShapes, outputShapes, threads,
                                      state);
}

} // namespace npuvae::runtime
