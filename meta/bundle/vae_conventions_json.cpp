#include "meta/bundle/vae_conventions_json.h"

namespace npuvae::meta {

Json toJson(const VaeConventions &conventions) {
  Json json = Json::object();
  if (conventions.part)
    json["part"] = nameOf(*conventions.part);
  if (conventions.range)
    json["range"] = *conventions.range;
  for (const LatentScaling &scaling : conventions.scalings)
    json["scalings"].push_back({{"family", scaling.family},
                                {"scale", scaling.scale},
                                {"shift", scaling.shift},
                                {"patch", scaling.patch}});
  return json;
}

VaeConventions readConventions(const Json &json) {
  VaeConventions conventions;
  if (json.contains("part"))
    conventions.part = parseVaePart(stringAt(json, "part"));
  if (json.contains("range"))
    conventions.range = stringAt(json, "range");
  if (json.contains("scalings"))
    for (const Json &entry : arrayAt(json, "scalings")) {
      conventions.scalings.push_back({stringAt(entry, "family"), numbersAt(entry, "scale"),
                                      numbersAt(entry, "shift"), countAt(entry, "patch")});
      conventions.scalings.back().validate();
    }
  return conventions;
}

} // namespace npuvae::meta
