#pragma once

#include "meta/bundle/model_interface.h"
#include "runtime/backend.h"
#include "runtime/stored_image.h"

namespace npuvae::runtime {

/// State that never leaves a back end. The batch is one image, and each pair is stored alike.
struct KeptState {
  std::vector<meta::State> pairs;
  /// If so, a decode that ends early may leave any state, so one copy of it is enough.
  bool isStream = false;
};

/// Thrown for a new state that holds a NaN or an infinity.
struct NonFiniteState {
  size_t output;
};

/// A back end that decodes an image at a time, in memory of its own that the host can reach.
class ImageBackend : public Backend {
public:
  int64_t inputParts(size_t port) const final { return inputLayouts_[port].host.parts(); }

  void decode(std::span<const Bf16> inputs, std::span<Bf16> outputs,
              const Progress &progress) final;

  /// The same with a tensor for each port. An empty one stays where the back end has it.
  void decodePorts(std::span<const std::span<const Bf16>> inputs,
                   std::span<const std::span<Bf16>> outputs, const Progress &progress);

  int64_t batch() const { return batch_; }
  /// Kept state lasts from decode to decode here. Other inputs do not.
  StoredImage input(size_t port) { return {inputBuffer(port), inputLayouts_[port]}; }
  /// The last image of the latest decode, unless the port is kept state.
  StoredImage output(size_t port) { return {outputBuffer(port), outputLayouts_[port]}; }

  /// Makes the latest decode's outputs the next one's inputs, for the kept state. Unless that is
  /// a stream's, this or that decode throws NonFiniteState and leaves the state as it was.
  virtual void advanceState() = 0;

  /// These two let the system have memory back until it is next written: that of one image, and
  /// that of all inputs, outputs and scratch.
  virtual void discard(const StoredImage & /*image*/) {}
  virtual void discardAll() {}

protected:
  ImageBackend(int64_t batch, std::vector<ImageLayout> inputs, std::vector<ImageLayout> outputs)
      : batch_(batch), inputLayouts_(std::move(inputs)), outputLayouts_(std::move(outputs)) {}

  const ImageLayout &inputLayout(size_t port) const { return inputLayouts_[port]; }
  const ImageLayout &outputLayout(size_t port) const { return outputLayouts_[port]; }

private:
  /// The host may then read that port, and write it if it is an input.
  virtual void *inputBuffer(size_t port) = 0;
  virtual void *outputBuffer(size_t port) = 0;
  /// Makes the outputs of one image from its inputs.
  virtual void run(const Progress &progress) = 0;

  int64_t batch_;
  std::vector<ImageLayout> inputLayouts_;
  std::vector<ImageLayout> outputLayouts_;
};

} // namespace npuvae::runtime
