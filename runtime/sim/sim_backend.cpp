#include "runtime/sim/sim_backend.h"

#include "ops/error.h"
#include "runtime/sim/simulator.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace npuvae::runtime {
namespace {

/// One image of a batch, and the host buffer that holds it for the array.
class HostImage {
public:
  HostImage(const meta::HostLayout &layout, const ops::Shape &shape)
      : layout_(layout),
        pixels_(std::accumulate(shape.begin() + 1, shape.end() - 1, int64_t{1}, std::multiplies())),
        channels_(shape.back()) {
    if (!layout.holds(pixels_, channels_))
      throw Error("the device program's layout cannot hold {} pixels of {} channels", pixels_,
                  channels_);
    bytes_.resize(layout.bufferBytes);
  }

  std::span<std::byte> bytes() { return bytes_; }
  int64_t elements() const { return pixels_ * channels_; }

  void scatter(std::span<const Bf16> dense) {
    forEachRun([&](int64_t element, std::byte *run, int64_t bytes) {
      std::memcpy(run, &dense[element], bytes);
    });
  }

  void gather(std::span<Bf16> dense) {
    forEachRun([&](int64_t element, const std::byte *run, int64_t bytes) {
      std::memcpy(&dense[element], run, bytes);
    });
  }

private:
  template <typename Copy>
  void forEachRun(const Copy &copy) {
    for (int64_t pixel = 0; pixel < pixels_; ++pixel)
      for (int64_t channel = 0; channel < channels_; channel += layout_.channelsPerPlane)
        copy(pixel * channels_ + channel, &bytes_[layout_.byteOffset(pixel, channel)],
             sizeof(Bf16) * std::min(layout_.channelsPerPlane, channels_ - channel));
  }

  meta::HostLayout layout_;
  int64_t pixels_;
  int64_t channels_;
  std::vector<std::byte> bytes_;
};

class SimBackend final : public Backend {
public:
  SimBackend(meta::DeviceProgram program, const ops::Shape &inputShape,
             const ops::Shape &outputShape, int threads)
      : program_(std::move(program)), batch_(inputShape.front()), threads_(threads),
        input_(program_.input, inputShape), output_(program_.output, outputShape),
        scratch_(program_.scratchBytes) {}

  void decode(std::span<const Bf16> input, std::span<Bf16> output,
              const Progress &progress) override {
    const auto &streams = program_.streams;
    double allBytes = 0;
    for (const auto &stream : streams)
      allBytes += static_cast<double>(batch_ * stream.size());
    double doneBytes = 0;

    sim::Simulator simulator({input_.bytes(), output_.bytes(), scratch_, program_.weights},
                             threads_);
    for (int64_t image = 0; image < batch_; ++image) {
      input_.scatter(input.subspan(image * input_.elements()));
      // Stale results must not hide a read of something that this decode has not written.
      std::ranges::fill(scratch_, sim::kPoison);
      std::ranges::fill(output_.bytes(), sim::kPoison);
      for (size_t run = 0; run < streams.size(); ++run) {
        const auto bytes = static_cast<double>(streams[run].size());
        try {
          simulator.run(streams[run], [&](double fraction) {
            if (progress)
              progress((doneBytes + fraction * bytes) / allBytes);
          });
        } catch (const Error &error) {
          throw Error("simulated NPU run {}: {}", run, error.what());
        }
        doneBytes += bytes;
      }
      output_.gather(output.subspan(image * output_.elements()));
    }
  }

private:
  meta::DeviceProgram program_;
  int64_t batch_;
  int threads_;
  HostImage input_;
  HostImage output_;
  std::vector<std::byte> scratch_;
};

} // namespace

std::unique_ptr<Backend> makeSimBackend(meta::DeviceProgram program, const ops::Shape &inputShape,
                                        const ops::Shape &outputShape, int threads) {
  if (program.overlay != overlay::identity())
    throw Error("the streams were compiled for overlay {}, but this npuvae has {}; compile the "
                "model again, or use the cpu back end",
                program.overlay, overlay::identity());
  if (program.scratchBytes < 0 || program.scratchBytes > device::kMaxHostBufferBytes)
    throw Error("the device program asks for {} bytes of scratch", program.scratchBytes);
  return std::make_unique<SimBackend>(std::move(program), inputShape, outputShape, threads);
}

} // namespace npuvae::runtime
