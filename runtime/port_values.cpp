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

} // namespace

PortValues::PortValues(meta::ModelInterface interface, const Backend &backend)
    : interface_(std::move(interface)), passedInputs_(interface_.passedInputs()),
      passedOutputs_(interface_.passedOutputs()) {
  for (size_t input = 0; input < interface_.inputs.size(); ++input)
    inputStarts_.push_back(inputStarts_.back() +
                           interface_.inputs[input].size() * backend.inputParts(input));
  for (const Port &output : interface_.outputs)
    outputStarts_.push_back(outputStarts_.back() + output.size());
  inputs_.resize(inputStarts_.back());
  outputs_.resize(outputStarts_.back());
  for (const meta::State &state : interface_.state)
    carried_.resize(std::max<size_t>(carried_.size(), interface_.inputs[state.input].size()));
  resetState();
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
  Bf16 *high = &inputs_[inputStarts_[input]];
  const bool isSplit = inputStarts_[input + 1] - inputStarts_[input] > values.size();
  const auto store = [&](int64_t stored, float value) {
    high[stored] = Bf16::from(value);
    if (isSplit)
      high[values.size() + stored] = lowPartOf(value);
  };
  const Port &port = interface_.inputs[input];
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

template <typename T>
void PortValues::read(size_t output, std::span<T> values) const {
  const Port &port = interface_.outputs[output];
  const Bf16 *first = &outputs_[outputStarts_[output]];
  const bool isFloat = port.elementType == ElementType::Float32;
  port.view.forEachElement([&](int64_t index, int64_t stored) {
    const float value = first[stored].toFloat();
    values[index] = static_cast<T>(isFloat ? value : port.delivered(value));
  });
}

void PortValues::decode(Backend &backend, std::span<const NamedInput> inputs,
                        std::span<const NamedOutput> outputs, const Progress &progress) {
  check(inputs, interface_.inputs, passedInputs_);
  check(outputs, interface_.outputs, passedOutputs_);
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
  if (progress)
    progress(0);
  failingAs(NPUVAE_BACKEND_FAILED, [&] { backend.decode(inputs_, outputs_, progress); });

  for (const auto [input, output] : interface_.state) {
    const std::span values = std::span(carried_).first(interface_.inputs[input].size());
    read(output, values);
    if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
      throw StatusError(NPUVAE_BACKEND_FAILED, "the state '{}' is no longer finite; reset it",
                        interface_.outputs[output].name);
  }

  // Nothing can fail from here on.
  for (const NamedOutput &output : outputs)
    std::visit([&](auto values) { read(indexOf(interface_.outputs, output.name), values); },
               output.values);
  for (const auto [input, output] : interface_.state) {
    const std::span values = std::span(carried_).first(interface_.inputs[input].size());
    read(output, values);
    write<float>(input, values);
  }
  drawNoise();
}

void PortValues::resetState() {
  // Each decode writes all the other inputs anew.
  std::ranges::fill(inputs_, Bf16{});
  for (size_t input = 0; input < interface_.inputs.size(); ++input)
    if (const std::optional<uint32_t> seed = interface_.inputs[input].noiseSeed)
      noise_.insert_or_assign(input, meta::NoiseSource(*seed));
  drawNoise();
}

} // namespace npuvae::runtime
