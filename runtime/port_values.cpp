#include "runtime/port_values.h"

#include "runtime/status_error.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace npuvae::runtime {
namespace {

using meta::ElementType;
using meta::Port;

size_t indexOf(const std::vector<Port> &ports, std::string_view name) {
  return std::ranges::find(ports, name, &Port::name) - ports.begin();
}

/// A port that the caller passes alone needs no name.
std::string describe(const Port &port, bool isInput, size_t passedCount) {
  if (passedCount == 1)
    return isInput ? "latent" : "picture";
  return fmt::format("{} '{}'", isInput ? "input" : "output", port.name);
}

/// Whether the output's stored values are the input's as they are.
bool isStoredAlike(const Port &output, const Port &input) {
  return output.storedShape == input.storedShape && output.view == input.view &&
         output.elementType == ElementType::Float32 && !input.codebook;
}

/// The port that has this tensor of the op list among its frames.
const Port &portWithTensor(const std::vector<Port> &ports, size_t tensor) {
  size_t index = 0;
  while (firstTensorOf(ports, index + 1) <= tensor)
    ++index;
  return ports[index];
}

template <typename T>
void read(const Port &port, std::span<const Bf16> stored, std::span<T> values) {
  const bool isFloat = port.elementType == ElementType::Float32;
  port.view.forEachElement([&](int64_t index, int64_t place) {
    const float value = stored[place].toFloat();
    values[index] = static_cast<T>(isFloat ? value : port.delivered(value));
  });
}

std::vector<float> readFloats(const Port &port, std::span<const Bf16> stored) {
  std::vector<float> values(port.size());
  read<float>(port, stored, values);
  return values;
}

[[noreturn]] void refuseState(const Port &output) {
  throw StatusError(NPUVAE_BACKEND_FAILED,
                    "the state '{}' is no longer finite, since an input has overflowed inside the "
                    "model; start again from a reset state",
                    output.name);
}

} // namespace

KeptState keptStateOf(const meta::ModelInterface &interface, bool isStream) {
  KeptState kept{.isStream = isStream};
  for (const auto [input, output] : interface.state) {
    const Port &port = interface.inputs[input];
    if (port.storedShape.front() == 1 && isStoredAlike(interface.outputs[output], port))
      for (int64_t frame = 0; frame < port.frames; ++frame)
        kept.pairs.push_back({firstTensorOf(interface.inputs, input) + frame,
                              firstTensorOf(interface.outputs, output) + frame});
  }
  return kept;
}

PortValues::PortValues(meta::ModelInterface interface, bool isStream, ImageBackend &backend)
    : interface_(std::move(interface)), kept_(keptStateOf(interface_, isStream)), backend_(backend),
      passedInputs_(interface_.passedInputs()), passedOutputs_(interface_.passedOutputs()),
      outputs_(interface_.outputs.size()) {
  for (size_t input = 0; input < interface_.inputs.size(); ++input) {
    const Port &port = interface_.inputs[input];
    for (int64_t frame = 0; frame < port.frames; ++frame)
      inputs_.emplace_back(
          isKept(input) ? 0 : elementCount(port.storedShape) * backend.inputParts(inputs_.size()));
  }
  // The back end keeps only the last image of a batch, and any output may be handed over.
  for (size_t output = 0; output < outputs_.size(); ++output)
    if (backend.batch() > 1 || std::ranges::any_of(interface_.state, [&](meta::State pair) {
          return pair.output == output && !isKept(pair.input);
        }))
      outputs_[output].resize(interface_.outputs[output].size());
  resetState();
}

bool PortValues::isKept(size_t input) const {
  return std::ranges::count(kept_.pairs, firstTensorOf(interface_.inputs, input),
                            &meta::State::input) > 0;
}

template <typename Named>
void PortValues::check(std::span<const Named> given, const std::vector<Port> &ports,
                       const std::vector<size_t> &passed) const {
  constexpr bool kIsInput = std::is_same_v<Named, NamedInput>;
  constexpr std::string_view kRole = kIsInput ? "input" : "output";
  for (const auto &[name, values] : given) {
    const size_t index = indexOf(ports, name);
    if (std::ranges::count(passed, index) == 0)
      throw StatusError(NPUVAE_INVALID_ARGUMENT, "the {} '{}' {}; choose from {}", kRole, name,
                        index == ports.size()    ? "does not exist"
                        : ports[index].noiseSeed ? "is noise, which the decoder draws"
                                                 : "is state, which the decoder keeps",
                        meta::listNames(ports, passed));
    if (std::ranges::count(given, name, &Named::name) > 1)
      throw StatusError(NPUVAE_INVALID_ARGUMENT, "the {} '{}' is given twice", kRole, name);
    const Port &port = ports[index];
    const ElementType type = values.index() == 0 ? ElementType::Float32 : ElementType::Uint8;
    if (type != port.elementType)
      throw StatusError(NPUVAE_INVALID_ARGUMENT, "the {} '{}' holds {}, but its buffer holds {}",
                        kRole, name, nameOf(port.elementType), nameOf(type));
    const int64_t size = std::visit([](auto span) { return std::ssize(span); }, values);
    if (size != port.size())
      throw StatusError(NPUVAE_INVALID_ARGUMENT, "the {} has {} values, but its shape {} needs {}",
                        describe(port, kIsInput, passed.size()), size, fmt::join(port.shape, "x"),
                        port.size());
  }
}

template <typename T>
void PortValues::write(size_t input, std::span<const T> values) {
  const Port &port = interface_.inputs[input];
  std::vector<Bf16> *frames = &inputs_[firstTensorOf(interface_.inputs, input)];
  const size_t frameSize = elementCount(port.storedShape);
  const auto store = [&](size_t stored, float value) {
    const size_t frame = stored < frameSize ? 0 : stored / frameSize;
    Bf16 *high = &frames[frame][stored - frame * frameSize];
    *high = Bf16::from(value);
    if (const bool isSplit = frames[frame].size() > frameSize; isSplit)
      high[frameSize] = lowPartOf(value);
  };
  if (!port.codebook)
    return port.view.forEachElement(
        [&](int64_t index, int64_t stored) { store(stored, values[index]); });
  int64_t stored = 0;
  for (const float value : port.toStoredOrder(std::vector<float>(values.begin(), values.end())))
    store(stored++, value);
}

void PortValues::drawNoise() {
  for (auto &[input, source] : noise_) {
    std::vector<float> values(interface_.inputs[input].size());
    source.fill(values);
    write<float>(input, values);
  }
}

void PortValues::writePassedInputs(std::span<const NamedInput> inputs) {
  for (const size_t index : passedInputs_) {
    const Port &port = interface_.inputs[index];
    const auto given = std::ranges::find(inputs, port.name, &NamedInput::name);
    if (given == inputs.end())
      throw StatusError(NPUVAE_INVALID_ARGUMENT, "the input '{}' is missing", port.name);
    std::visit(
        [&](auto values) {
          const auto bad = std::ranges::find_if(
              values, [](float value) { return !std::isfinite(roundToBf16(value)); });
          if (bad != values.end())
            throw StatusError(NPUVAE_INVALID_ARGUMENT,
                              "value {} of the {} is {}; a latent must be finite in bfloat16",
                              bad - values.begin(),
                              describe(port, /*isInput=*/true, passedInputs_.size()), *bad);
          write(index, values);
        },
        given->values);
  }
}

void PortValues::runBackend(std::span<const NamedOutput> wanted, const Progress &progress) {
  for (const NamedOutput &output : wanted) {
    const size_t index = indexOf(interface_.outputs, output.name);
    outputs_[index].resize(interface_.outputs[index].size());
  }
  if (held_ == Held::Unwritten)
    for (const meta::State &pair : kept_.pairs)
      clearImage(backend_.input(pair.input));
  held_ = kept_.isStream && !interface_.state.empty() ? Held::Nothing : Held::State;
  std::vector<std::span<Bf16>> frames;
  for (size_t output = 0; output < outputs_.size(); ++output) {
    const size_t count = interface_.outputs[output].frames, size = outputs_[output].size() / count;
    for (size_t frame = 0; frame < count; ++frame)
      frames.push_back(std::span(outputs_[output]).subspan(frame * size, size));
  }
  if (progress)
    progress(0);
  backend_.decodePorts(std::vector<std::span<const Bf16>>(inputs_.begin(), inputs_.end()), frames,
                       progress);
}

void PortValues::advanceState() {
  for (const auto [input, output] : interface_.state)
    if (interface_.outputs[output].elementType == ElementType::Float32 &&
        !isFinite(outputs_[output]))
      throw NonFiniteState{firstTensorOf(interface_.outputs, output)};
  backend_.advanceState();
  for (const auto [input, output] : interface_.state)
    if (!isKept(input))
      write<float>(input, readFloats(interface_.outputs[output], outputs_[output]));
  held_ = Held::StateAndOutputs;
}

void PortValues::decode(std::span<const NamedInput> inputs, std::span<const NamedOutput> outputs,
                        const Progress &progress) {
  check(inputs, interface_.inputs, passedInputs_);
  check(outputs, interface_.outputs, passedOutputs_);
  if (held_ == Held::Nothing)
    throw StatusError(NPUVAE_INVALID_ARGUMENT,
                      "the stream's state was lost when a decode ended early; reset it");
  writePassedInputs(inputs);
  try {
    failingAs(NPUVAE_BACKEND_FAILED, [&] {
      runBackend(outputs, progress);
      advanceState();
    });
  } catch (const NonFiniteState &state) {
    refuseState(portWithTensor(interface_.outputs, state.output));
  }

  // Nothing can fail from here on.
  for (const NamedOutput &output : outputs) {
    const size_t index = indexOf(interface_.outputs, output.name);
    std::visit([&](auto values) { read(interface_.outputs[index], outputs_[index], values); },
               output.values);
  }
  drawNoise();
}

void PortValues::requireFiniteState() {
  if (held_ != Held::State && held_ != Held::StateAndOutputs)
    return;
  for (const meta::State &pair : kept_.pairs)
    if (!failingAs(NPUVAE_BACKEND_FAILED, [&] { return isFinite(backend_.input(pair.input)); }))
      refuseState(portWithTensor(interface_.outputs, pair.output));
}

int64_t PortValues::countNonFinite(size_t output) const {
  const bool isFloat = interface_.outputs[output].elementType == ElementType::Float32;
  if (isFinite(outputs_[output]))
    return 0;
  return std::ranges::count_if(outputs_[output], [&](Bf16 value) {
    return isFloat ? !std::isfinite(value.toFloat()) : std::isnan(value.toFloat());
  });
}

StoredImage PortValues::latestImage(size_t output, int64_t frame) {
  const size_t tensor = firstTensorOf(interface_.outputs, output) + frame;
  const auto pair = std::ranges::find(kept_.pairs, tensor, &meta::State::output);
  return pair == kept_.pairs.end() ? backend_.output(tensor) : backend_.input(pair->input);
}

void PortValues::receive(size_t input, PortValues &from, size_t output) {
  const Port &source = from.interface_.outputs[output], &target = interface_.inputs[input];
  const size_t first = firstTensorOf(interface_.inputs, input);
  const bool staysStored = isKept(input) && isStoredAlike(source, target);
  const std::vector<Bf16> &known = from.outputs_[output];
  std::vector<Bf16> dense = known;
  for (int64_t frame = 0; frame < source.frames; ++frame) {
    const StoredImage image = from.latestImage(output, frame);
    if (source.elementType == ElementType::Float32 &&
        !(known.empty() ? isFinite(image) : isFinite(known)))
      refuseState(source);
    if (staysStored) {
      copyImage(image.buffer, image.layout, backend_.input(first + frame));
    } else if (known.empty()) {
      dense.resize(source.size());
      copyImage(image.buffer, image.layout,
                {&dense[frame * image.layout.values()], image.layout.denseIn(1, 0)});
    }
    from.backend_.discard(image);
  }
  if (staysStored)
    return;

  for (size_t tensor = first; tensor < first + target.frames; ++tensor)
    inputs_[tensor].resize(backend_.batch() * backend_.input(tensor).layout.values());
  write<float>(input, readFloats(source, dense));
  for (size_t tensor = first; isKept(input) && tensor < first + target.frames; ++tensor) {
    const StoredImage home = backend_.input(tensor);
    copyImage(std::exchange(inputs_[tensor], {}).data(), home.layout.denseIn(1, 0), home);
  }
}

void PortValues::handStateTo(PortValues &next) {
  if (held_ != Held::StateAndOutputs || &next == this)
    throw StatusError(NPUVAE_INVALID_ARGUMENT,
                      "state goes to another decoder, and only after a decode that succeeded");
  std::map<size_t, size_t> outputByInput;
  for (const auto [input, output] : next.interface_.state) {
    const Port &port = next.interface_.outputs[output];
    const size_t own = indexOf(interface_.outputs, port.name);
    if (own == interface_.outputs.size())
      continue;
    if (const Port &source = interface_.outputs[own];
        source.shape != port.shape || source.elementType != port.elementType)
      throw StatusError(NPUVAE_INVALID_ARGUMENT,
                        "the output '{}' is {} {}, but that state is {} {}", port.name,
                        nameOf(source.elementType), fmt::join(source.shape, "x"),
                        nameOf(port.elementType), fmt::join(port.shape, "x"));
    outputByInput[input] = own;
  }
  if (outputByInput.empty() && !next.interface_.state.empty())
    throw StatusError(NPUVAE_INVALID_ARGUMENT, "no output is named as a state of the next decoder");

  next.resetState();
  try {
    failingAs(NPUVAE_BACKEND_FAILED, [&] {
      for (const auto [input, output] : next.interface_.state)
        if (outputByInput.contains(input))
          next.receive(input, *this, outputByInput.at(input));
        else if (next.isKept(input))
          for (int64_t frame = 0; frame < next.interface_.inputs[input].frames; ++frame)
            clearImage(next.backend_.input(firstTensorOf(next.interface_.inputs, input) + frame));
    });
  } catch (...) {
    next.resetState();
    resetState();
    throw;
  }
  next.held_ = Held::State;
  resetState();
  backend_.discardAll();
}

void PortValues::resetState() {
  held_ = Held::Unwritten;
  if (kept_.isStream)
    backend_.discardAll();
  for (const meta::State &pair : interface_.state)
    for (std::vector<Bf16> &frame : std::span(inputs_).subspan(
             firstTensorOf(interface_.inputs, pair.input), interface_.inputs[pair.input].frames))
      std::ranges::fill(frame, Bf16{});
  for (size_t input = 0; input < interface_.inputs.size(); ++input)
    if (const std::optional<uint32_t> seed = interface_.inputs[input].noiseSeed)
      noise_.insert_or_assign(input, meta::NoiseSource(*seed));
  drawNoise();
}

} // namespace npuvae::runtime
