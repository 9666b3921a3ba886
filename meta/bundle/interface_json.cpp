#include "meta/bundle/interface_json.h"

#include "support/limits.h"

#include <cmath>
#include <limits>
#include <utility>

namespace npuvae::meta {
namespace {

Json toJson(const Port &port) {
  Json json = {{"name", port.name}, {"shape", port.shape}, {"layout", nameOf(port.layout)}};
  if (port.elementType != ElementType::Float32)
    json["element_type"] = nameOf(port.elementType);
  if (port.rounds)
    json["rounding"] = "nearest";
  if (port.noiseSeed)
    json["noise_seed"] = *port.noiseSeed;
  if (const std::optional<Codebook> &codebook = port.codebook)
    json["codebook"] = {{"weights", codebook->weights},
                        {"biases", codebook->biases},
                        {"vectors", codebook->vectors}};
  if (port.layout == Layout::Other) {
    json["stored_shape"] = port.storedShape;
    if (port.frames > 1)
      json["frames"] = port.frames;
    json["extents"] = json["strides"] = Json::array();
    for (const auto [extent, stride] : port.view.digits()) {
      json["extents"].push_back(extent);
      json["strides"].push_back(stride);
    }
  }
  return json;
}

Shape imageShapeAt(const Json &json, const std::string &key) {
  Shape shape = countsAt(json, key);
  const double count = uncheckedElementCount(shape);
  if (shape.size() < 3 || shape.size() > 4 || count < 1 || count > limits::kTensorElements)
    throw Error("the shape {:.60} holds no image", json[key].dump());
  return shape;
}

Port readViewPort(const Json &json, std::string name) {
  Port port{std::move(name), countsAt(json, "shape"), Layout::Other,
            imageShapeAt(json, "stored_shape")};
  port.frames = json.contains("frames") ? countAt(json, "frames") : 1;
  if (port.frames < 1 || port.frames > limits::kPorts)
    throw Error("{} has {} frames, and may have 1 to {}", quote(port.name), port.frames,
                limits::kPorts);
  const int64_t stored = port.frames * elementCount(port.storedShape);
  const Shape extents = countsAt(json, "extents"), strides = countsAt(json, "strides");
  View::Digits digits;
  for (size_t index = 0; index < std::min(extents.size(), strides.size()); ++index)
    digits.push_back({extents[index], strides[index]});
  if (extents.size() != strides.size() || std::ssize(port.shape) > limits::kRank ||
      uncheckedElementCount(port.shape) != static_cast<double>(stored) ||
      !View::isPermutation(digits, stored))
    throw Error("{} is no view of its stored shape", quote(port.name));
  port.view = View(digits);
  return port;
}

/// Whether an optional key, which has this one value, is there.
bool hasWord(const Json &json, const std::string &key, std::string_view word) {
  if (json.contains(key) && stringAt(json, key) != word)
    throw Error("{} is {}, where only \"{}\" is known", quote(key), quote(stringAt(json, key)),
                word);
  return json.contains(key);
}

Codebook readCodebook(const Json &json) {
  Codebook codebook{floatsAt(json, "weights"), floatsAt(json, "biases"), floatsAt(json, "vectors")};
  if (codebook.codes() == 0 || codebook.weights.size() != codebook.vectors.size() ||
      codebook.vectors.size() % codebook.codes() != 0)
    throw Error("a codebook has {} weights, {} biases and {} values, which do not fit together",
                codebook.weights.size(), codebook.codes(), codebook.vectors.size());
  return codebook;
}

Port readPort(const Json &json, std::string name) {
  const std::string layout = stringAt(json, "layout");
  Port port = layout == nameOf(Layout::Other)
                  ? readViewPort(json, std::move(name))
                  : Port::withShape(std::move(name), imageShapeAt(json, "shape"),
                                    layout == nameOf(Layout::ChannelsLast) ? Layout::ChannelsLast
                                                                           : Layout::ChannelsFirst);
  if (hasWord(json, "element_type", nameOf(ElementType::Uint8)))
    port.elementType = ElementType::Uint8;
  port.rounds = hasWord(json, "rounding", "nearest");
  if (json.contains("noise_seed")) {
    const int64_t seed = countAt(json, "noise_seed");
    if (!std::in_range<uint32_t>(seed))
      throw Error("the seed {} has more than 32 bits", seed);
    port.noiseSeed = static_cast<uint32_t>(seed);
  }
  if (json.contains("codebook"))
    port.codebook = readCodebook(objectAt(json, "codebook"));
  return port;
}

std::vector<Port> readPorts(const Json &manifest, const std::string &role, bool isSimple) {
  if (isSimple) {
    // The first release recorded no names.
    const Json &json = objectAt(manifest, role);
    return {readPort(json, json.contains("name") ? stringAt(json, "name") : role)};
  }
  const Json &list = arrayAt(manifest, role + "s");
  if (std::ssize(list) > limits::kPorts)
    throw Error("it lists {} {}s, and the limit is {}", list.size(), role, limits::kPorts);
  std::vector<Port> ports;
  for (const Json &json : list)
    ports.push_back(readPort(json, stringAt(json, "name")));
  return ports;
}

} // namespace

Json toJson(const ModelInterface &interface, bool isSimple) {
  if (isSimple)
    return {{"input", toJson(interface.inputs[0])}, {"output", toJson(interface.outputs[0])}};
  Json json = {{"state", Json::array()}};
  for (const Port &port : interface.inputs)
    json["inputs"].push_back(toJson(port));
  for (const Port &port : interface.outputs)
    json["outputs"].push_back(toJson(port));
  for (const auto [input, output] : interface.state)
    json["state"].push_back(
        {{"input", json["inputs"][input]["name"]}, {"output", json["outputs"][output]["name"]}});
  return json;
}

ModelInterface readInterface(const Json &manifest, bool isSimple) {
  ModelInterface interface{readPorts(manifest, "input", isSimple),
                           readPorts(manifest, "output", isSimple)};
  interface.validate();
  if (!isSimple)
    for (const Json &pair : arrayAt(manifest, "state"))
      interface.addState(stringAt(pair, "input"), stringAt(pair, "output"));
  return interface;
}

} // namespace npuvae::meta
