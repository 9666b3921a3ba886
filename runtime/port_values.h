// The host's share of a decode: between the caller's tensors and those of Backend::decode.
#pragma once

#include "meta/bundle/model_interface.h"
#include "runtime/backend.h"

#include <map>
#include <variant>

namespace npuvae::runtime {

/// The caller's values for a port: dense and row-major, in the port's own shape.
struct NamedInput {
  std::string_view name;
  std::variant<std::span<const float>, std::span<const uint8_t>> values;
};

struct NamedOutput {
  std::string_view name;
  std::variant<std::span<float>, std::span<uint8_t>> values;
};

/// Holds a back end's inputs and outputs. State lives among the inputs, and starts as zeros.
/// A failure is a StatusError, and changes neither the state nor the caller's outputs.
class PortValues {
public:
  PortValues(meta::ModelInterface interface, const Backend &backend);

  const meta::ModelInterface &interface() const { return interface_; }

  /// Takes each input that is not state once, and any of the outputs that are not.
  void decode(Backend &backend, std::span<const NamedInput> inputs,
              std::span<const NamedOutput> outputs, const Progress &progress);

  /// Noise starts again from its seed too.
  void resetState();

private:
  template <typename Named>
  void check(std::span<const Named> given, const std::vector<meta::Port> &ports,
             const std::vector<size_t> &passed) const;
  template <typename T>
  void write(size_t input, std::span<const T> values);
  /// Draws for the next decode, so that one that fails uses up nothing.
  void drawNoise();
  template <typename T>
  void read(size_t output, std::span<T> values) const;

  meta::ModelInterface interface_;
  std::vector<size_t> passedInputs_;
  std::vector<size_t> passedOutputs_;
  std::vector<Bf16> inputs_;
  std::vector<Bf16> outputs_;
  /// Where each port starts in those, and then where the last one ends.
  std::vector<size_t> inputStarts_ = {0};
  std::vector<size_t> outputStarts_ = {0};
  /// State passes through here, since its two ports may be stored in different orders.
  std::vector<float> carried_;
  /// By the index of the input.
  std::map<size_t, meta::NoiseSource> noise_;
};

} // namespace npuvae::runtime
