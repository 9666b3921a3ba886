#include "runtime/sim/sim_backend.h"

#include "runtime/host_image.h"
#include "runtime/sim/simulator.h"
#include "support/error.h"

#include <algorithm>

namespace npuvae::runtime {
namespace {

class SimBackend final : public Backend {
public:
  SimBackend(device::DeviceProgram program, const Shape &inputShape, const Shape &outputShape,
             int threads)
      : program_(std::move(program)), kernelSets_(kernelSetsOf(program_)),
        batch_(inputShape.front()), threads_(threads), inputImage_(program_.input, inputShape),
        outputImage_(program_.output, outputShape), input_(program_.input.bufferBytes),
        output_(program_.output.bufferBytes), scratch_(program_.scratchBytes),
        simulator_(makeSimulator(kernelSets_.front())) {}

  int64_t inputParts() const override { return inputImage_.parts(); }

  void decode(std::span<const Bf16> input, std::span<Bf16> output,
              const Progress &progress) override {
    const auto &streams = program_.streams;
    double allBytes = 0;
    for (const auto &stream : streams)
      allBytes += static_cast<double>(batch_ * stream.size());
    double doneBytes = 0;

    // A decode that ends early leaves the array in the middle of a run, so it is not kept.
    auto simulator = std::move(simulator_);
    for (int64_t image = 0; image < batch_; ++image) {
      inputImage_.scatter(input, image, input_);
      // Stale results must not hide a read of something that this decode has not written.
      std::ranges::fill(scratch_, sim::kPoison);
      std::ranges::fill(output_, sim::kPoison);
      for (size_t run = 0; run < streams.size(); ++run) {
        const auto bytes = static_cast<double>(streams[run].size());
        // Another overlay starts on a fresh array. Only the host buffers last.
        if (!simulator || simulator->kernelSet() != kernelSets_[run])
          simulator = makeSimulator(kernelSets_[run]);
        try {
          simulator->run(streams[run], [&](double fraction) {
            if (progress)
              progress((doneBytes + fraction * bytes) / allBytes);
          });
        } catch (const Error &error) {
          throw Error("simulated NPU run {}: {}", run, error.what());
        }
        doneBytes += bytes;
      }
      outputImage_.gather(output_, output, image);
    }
    simulator_ = std::move(simulator);
  }

private:
  std::unique_ptr<sim::Simulator> makeSimulator(core::KernelSet kernelSet) {
    return std::make_unique<sim::Simulator>(
        kernelSet, sim::HostBuffers{input_, output_, scratch_, program_.weights}, threads_);
  }

  device::DeviceProgram program_;
  std::vector<core::KernelSet> kernelSets_;
  int64_t batch_;
  int threads_;
  HostImage inputImage_;
  HostImage outputImage_;
  std::vector<std::byte> input_;
  std::vector<std::byte> output_;
  std::vector<std::byte> scratch_;
  std::unique_ptr<sim::Simulator> simulator_;
};

} // namespace

std::unique_ptr<Backend> makeSimBackend(device::DeviceProgram program, const Shape &inputShape,
                                        const Shape &outputShape, int threads) {
  requireRunnable(program);
  return std::make_unique<SimBackend>(std::move(program), inputShape, outputShape, threads);
}

} // namespace npuvae::runtime
