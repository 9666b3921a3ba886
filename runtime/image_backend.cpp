#include "runtime/image_backend.h"

namespace npuvae::runtime {

void ImageBackend::decode(std::span<const Bf16> inputs, std::span<Bf16> outputs,
                          const Progress &progress) {
  const auto inputPorts = cutIntoPorts("input", inputs, inputLayouts_, batch_);
  decodePorts(inputPorts, cutIntoPorts("output", outputs, outputLayouts_, batch_), progress);
}

void ImageBackend::decodePorts(std::span<const std::span<const Bf16>> inputs,
                               std::span<const std::span<Bf16>> outputs, const Progress &progress) {
  for (int64_t image = 0; image < batch_; ++image) {
    for (size_t port = 0; port < inputs.size(); ++port)
      if (!inputs[port].empty())
        copyImage(inputs[port].data(), inputLayouts_[port].denseIn(batch_, image), input(port));
    run(partOf(progress, static_cast<double>(image), 1, static_cast<double>(batch_)));
    for (size_t port = 0; port < outputs.size(); ++port)
      if (const ImageLayout &layout = outputLayouts_[port]; !outputs[port].empty())
        copyImage(outputBuffer(port), layout,
                  {outputs[port].data(), layout.denseIn(batch_, image)});
  }
}

} // namespace npuvae::runtime
