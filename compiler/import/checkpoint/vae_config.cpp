#include "compiler/import/checkpoint/vae_config.h"

#include "support/safetensors.h"

#include <algorithm>

namespace npuvae::importer {

VaeConfig::VaeConfig(const std::filesystem::path &path) : path_(path), json_(readJsonFile(path)) {
  if (!json_.is_object())
    throw Error("{} holds no JSON object, so it is no config of diffusers", path_);
}

VaeConfig VaeConfig::inHeaderOf(const std::filesystem::path &safetensors) {
  VaeConfig config;
  const std::string name = "the config in its header";
  const Json all = parseJson(safetensorsMetadata(safetensors, "config").value_or("{}"), name);
  if (all.contains("vae")) {
    config.path_ = name;
    config.json_ = within(name, [&] { return objectAt(all, "vae"); });
  }
  return config;
}

void VaeConfig::requireOneOf(const std::string &key, const std::vector<Json> &known) const {
  // The library iterates over a lone value as over a list of one, and over null as over none.
  for (const Json &value : json_.value(key, Json()))
    if (std::ranges::find(known, value) == known.end())
      throw Error("{}: \"{}\" has {:.60}, where only {} is supported", path_, key, value.dump(),
                  known.front().dump());
}

} // namespace npuvae::importer
