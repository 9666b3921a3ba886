// The host's share of a decode: between the caller's tensors and those of a back end.
#pragma once

#include "meta/bundle/model_interface.h"
#include "runtime/image_backend.h"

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

/// The state that can stay in a back end. The host carries the rest: that of a batch, and what it
/// has to reorder, round to bytes or look up. A back end takes each frame for a port of its own.
KeptState keptStateOf(const meta::ModelInterface &interface, bool isStream);

/// Holds a back end's inputs and outputs, but for the state that it keeps. State starts as zeros.
/// A failure is a StatusError, and changes neither the caller's outputs nor, unless this is a
/// stream, the state.
class PortValues {
public:
  /// The back end was made for keptStateOf the same two, and outlives this.
  PortValues(meta::ModelInterface interface, bool isStream, ImageBackend &backend);

  const meta::ModelInterface &interface() const { return interface_; }

  /// Takes each input that is not state once, and any of the outputs that are not.
  void decode(std::span<const NamedInput> inputs, std::span<const NamedOutput> outputs,
              const Progress &progress);

  /// Noise starts again from its seed too.
  void resetState();

  /// These three are as in Decoder.
  void requireFiniteState();
  int64_t countNonFinite(size_t output) const;
  void handStateTo(PortValues &next);

private:
  enum class Held : uint8_t {
    /// Zeros, which the back end's memory does not hold yet.
    Unwritten,
    /// State, but no outputs.
    State,
    StateAndOutputs,
    /// A stream's decode has ended early.
    Nothing,
  };

  template <typename Named>
  void check(std::span<const Named> given, const std::vector<meta::Port> &ports,
             const std::vector<size_t> &passed) const;
  void writePassedInputs(std::span<const NamedInput> inputs);
  template <typename T>
  void write(size_t input, std::span<const T> values);
  /// Draws for the next decode, so that one that fails uses up nothing.
  void drawNoise();
  void runBackend(std::span<const NamedOutput> wanted, const Progress &progress);
  void advanceState();

  bool isKept(size_t input) const;
  /// Where the back end has a frame of an output of the latest decode.
  StoredImage latestImage(size_t output, int64_t frame);
  /// Takes the value that an output of `from` had in its latest decode.
  void receive(size_t input, PortValues &from, size_t output);

  meta::ModelInterface interface_;
  KeptState kept_;
  ImageBackend &backend_;
  Held held_ = Held::Unwritten;
  std::vector<size_t> passedInputs_;
  std::vector<size_t> passedOutputs_;
  /// Dense, for each frame of an input and for each whole output. Kept state is empty here, as is
  /// an output that was never wanted.
  std::vector<std::vector<Bf16>> inputs_;
  std::vector<std::vector<Bf16>> outputs_;
  /// By the index of the input.
  std::map<size_t, meta::NoiseSource> noise_;
};

} // namespace npuvae::runtime
