#include "meta/bundle/layers_json.h"

#include "support/error_context.h"
#include "support/json.h"

#include <fmt/ranges.h>

namespace npuvae::meta {
namespace {

Json toJson(const device::DeviceTensor &tensor) {
  Json json = {{"name", tensor.name},     {"shape", tensor.shape},   {"format", tensor.format},
               {"buffer", tensor.buffer}, {"offset", tensor.offset}, {"bytes", tensor.bytes}};
  if (tensor.placement)
    json["placement"] = tensor.placement->fields();
  return json;
}

Json toJson(const device::Layer &layer) {
  return {{"name", layer.name},   {"type", layer.type},     {"tactic", layer.tactic},
          {"nodes", layer.nodes}, {"inputs", layer.inputs}, {"outputs", layer.outputs},
          {"macs", layer.macs},   {"run", layer.run},       {"first_byte", layer.firstByte}};
}

template <typename Entry>
std::string linesOf(const std::vector<Entry> &entries) {
  std::vector<std::string> lines;
  lines.reserve(entries.size());
  for (const Entry &entry : entries)
    lines.push_back(formatJson(toJson(entry)));
  return fmt::format("[\n    {}\n  ]", fmt::join(lines, ",\n    "));
}

device::LayerMap layerMapFrom(const Json &json) {
  device::LayerMap map;
  for (const Json &tensor : arrayAt(json, "tensors"))
    map.tensors.push_back(
        {stringAt(tensor, "name"), countsAt(tensor, "shape"), stringAt(tensor, "format"),
         stringAt(tensor, "buffer"), countAt(tensor, "offset"), countAt(tensor, "bytes"),
         tensor.contains("placement") ? device::Placement::of(countsAt(tensor, "placement"))
                                      : std::nullopt});
  const auto tensorsAt = [&](const Json &layer, const char *key) {
    std::vector<int64_t> indices = countsAt(layer, key);
    for (const int64_t index : indices)
      if (index >= std::ssize(map.tensors))
        throw Error("a layer names tensor {} of {}", index, map.tensors.size());
    return indices;
  };
  for (const Json &layer : arrayAt(json, "layers"))
    map.layers.push_back(
        {stringAt(layer, "name"), stringAt(layer, "type"), stringAt(layer, "tactic"),
         stringsAt(layer, "nodes"), tensorsAt(layer, "inputs"), tensorsAt(layer, "outputs"),
         countAt(layer, "macs"), countAt(layer, "run"), countAt(layer, "first_byte")});
  return map;
}

} // namespace

std::string formatLayerMap(const device::LayerMap &map) {
  return fmt::format("{{\n  \"layers\": {},\n  \"tensors\": {}\n}}\n", linesOf(map.layers),
                     linesOf(map.tensors));
}

device::LayerMap readLayerMap(const std::filesystem::path &path) {
  const Json json = readJsonFile(path);
  return within(path.string(), [&] { return layerMapFrom(json); });
}

} // namespace npuvae::meta
