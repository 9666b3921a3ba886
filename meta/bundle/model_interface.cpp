#include "meta/bundle/model_interface.h"

#include "support/error.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace npuvae::meta {
namespace {

std::vector<size_t> portsBesides(const std::vector<State> &state, size_t State::*side,
                                 size_t count) {
  std::vector<size_t> indices;
  for (size_t index = 0; index < count; ++index)
    if (std::ranges::count(state, index, side) == 0)
      indices.push_back(index);
  return indices;
}

size_t findForState(const std::vector<Port> &ports, const std::vector<size_t> &passed,
                    std::string_view role, std::string_view name) {
  const size_t index = std::ranges::find(ports, name, &Port::name) - ports.begin();
  if (index == ports.size())
    throw Error("the model has no {} '{}'; choose from {}", role, name, listNames(ports, passed));
  if (std::ranges::count(passed, index) == 0)
    throw Error("the {} '{}' is {} already", role, name,
                ports[index].noiseSeed ? "noise" : "state");
  if (passed.size() == 1)
    throw Error("'{}' cannot be state, since no other {} would be left", name, role);
  return index;
}

Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

} // namespace

std::string_view nameOf(Layout layout) {
  constexpr std::array kNames = {"NCHW", "NHWC", "other"};
  return kNames.at(static_cast<size_t>(layout));
}

std::string_view nameOf(ElementType type) {
  return type == ElementType::Uint8 ? "uint8" : "float32";
}

Port Port::of(std::string name, const Shape &storedShape, Layout layout) {
  const int64_t count = elementCount(storedShape);
  Port port{std::move(name), storedShape, layout, storedShape, View::identity(count)};
  if (layout == Layout::ChannelsFirst) {
    std::rotate(port.shape.begin() + 1, port.shape.end() - 1, port.shape.end());
    const int64_t batch = storedShape.front(), channels = storedShape.back();
    port.view = View({{batch, count / batch}, {channels, 1}, {count / batch / channels, channels}});
  }
  return port;
}

Port Port::withShape(std::string name, Shape shape, Layout layout) {
  if (layout == Layout::ChannelsFirst)
    std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  return of(std::move(name), shape, layout);
}

std::vector<float> Port::toStoredOrder(std::span<const float> values) const {
  std::vector<float> result(values.size());
  view.forEachElement([&](int64_t index, int64_t stored) { result[stored] = values[index]; });
  if (codebook)
    codebook->lookUp(result);
  return result;
}

std::vector<std::vector<float>> Port::toStoredFrames(std::span<const float> values) const {
  const std::vector<float> stored = toStoredOrder(values);
  const int64_t frameSize = elementCount(storedShape);
  std::vector<std::vector<float>> lists;
  lists.reserve(frames);
  for (auto start = stored.begin(); start != stored.end(); start += frameSize)
    lists.emplace_back(start, start + frameSize);
  return lists;
}

float Port::delivered(float value) const {
  if (elementType == ElementType::Float32)
    return value;
  const float inRange = std::fmin(std::fmax(value, 0.0F), 255.0F);
  return rounds ? std::nearbyint(inRange) : std::trunc(inRange);
}

bool Port::showsStoredImage() const {
  return std::ranges::any_of(
      std::array{Layout::ChannelsFirst, Layout::ChannelsLast}, [&](Layout usual) {
        const Port image = of(name, storedShape, usual);
        return view == image.view && squeezed(shape) == squeezed(image.shape);
      });
}

ModelInterface ModelInterface::of(const ops::OpList &list, Layout layout) {
  const auto portsOf = [&](const std::vector<ops::TensorId> &ids) {
    std::vector<Port> ports;
    ports.reserve(ids.size());
    for (const ops::TensorId id : ids)
      ports.push_back(Port::of(list.tensors[id].name, list.tensors[id].type.shape, layout));
    return ports;
  };
  return {portsOf(list.inputs), portsOf(list.outputs)};
}

std::vector<size_t> ModelInterface::passedInputs() const {
  std::vector<size_t> passed = portsBesides(state, &State::input, inputs.size());
  std::erase_if(passed, [&](size_t index) { return inputs[index].noiseSeed.has_value(); });
  return passed;
}

std::vector<size_t> ModelInterface::passedOutputs() const {
  return portsBesides(state, &State::output, outputs.size());
}

bool ModelInterface::isSimple() const {
  const auto isOneImage = [](const std::vector<Port> &ports) {
    return ports.size() == 1 && ports[0].layout != Layout::Other &&
           ports[0].elementType == ElementType::Float32 && !ports[0].codebook;
  };
  return isOneImage(inputs) && isOneImage(outputs);
}

void ModelInterface::addState(std::string_view input, std::string_view output) {
  const State pair{findForState(inputs, passedInputs(), "input", input),
                   findForState(outputs, passedOutputs(), "output", output)};
  const Port &to = inputs[pair.input], &from = outputs[pair.output];
  if (from.shape != to.shape || from.elementType != to.elementType)
    throw Error("the output '{}' is {} {}, so it cannot feed the input '{}', which is {} {}",
                output, nameOf(from.elementType), fmt::join(from.shape, "x"), input,
                nameOf(to.elementType), fmt::join(to.shape, "x"));
  state.push_back(pair);
}

void ModelInterface::seedNoise(uint32_t seed) {
  if (std::ranges::none_of(inputs, [](const Port &port) { return port.noiseSeed.has_value(); }))
    throw Error("the model draws no noise, so there is nothing to seed");
  for (Port &port : inputs)
    if (port.noiseSeed)
      port.noiseSeed = seed++;
}

void ModelInterface::validate() const {
  for (const auto &[role, ports] : {std::pair("input", &inputs), std::pair("output", &outputs)}) {
    if (ports->empty())
      throw Error("the model has no {}", role);
    for (const Port &port : *ports) {
      if (std::ranges::count(*ports, port.name, &Port::name) > 1)
        throw Error("two {}s have the name '{}'; give each its own", role, port.name);
      if (port.storedShape.front() != inputs.front().storedShape.front())
        throw Error("'{}' and '{}' have different batch sizes", inputs.front().name, port.name);
      if (port.codebook && port.codebook->channels() != port.storedShape.back())
        throw Error("'{}' has {} channels, but its codebook has {}", port.name,
                    port.storedShape.back(), port.codebook->channels());
      if (ports == &outputs && (port.codebook || port.noiseSeed))
        throw Error("'{}' is an output, so it can have neither a codebook nor a seed", port.name);
    }
  }
  if (passedInputs().empty())
    throw Error("the model has no input but noise");
}

std::vector<Shape> storedShapesOf(const std::vector<Port> &ports) {
  std::vector<Shape> shapes;
  for (const Port &port : ports)
    shapes.insert(shapes.end(), port.frames, port.storedShape);
  return shapes;
}

size_t firstTensorOf(const std::vector<Port> &ports, size_t port) {
  size_t tensors = 0;
  for (const Port &earlier : std::span(ports).first(port))
    tensors += earlier.frames;
  return tensors;
}

std::string listNames(const std::vector<Port> &ports, const std::vector<size_t> &chosen) {
  std::string text;
  for (const size_t index : chosen)
    text += fmt::format("{}'{}'", text.empty() ? "" : ", ", ports[index].name);
  return text;
}

} // namespace npuvae::meta
