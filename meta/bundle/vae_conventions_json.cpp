#include "meta/bundle/vae_conventions_json.h"

namespace npuvae::meta {
namespace {

VideoConventions readVideo(const Json &json) {
  VideoConventions video{.enlargement = countAt(json, "enlargement"),
                         .streams = flagAt(json, "streams"),
                         .step = parseClipStep(stringAt(json, "step"))};
  if (video.enlargement < 1 || video.enlargement > VideoConventions::kMaxEnlargement)
    throw Error("a latent frame stands for 1 to {} frames, not {}",
                VideoConventions::kMaxEnlargement, video.enlargement);
  if (json.contains("timestep"))
    video.timestep = numberAt(json, "timestep");
  return video;
}

} // namespace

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
  if (const std::optional<VideoConventions> &video = conventions.video) {
    json["video"] = {{"enlargement", video->enlargement},
                     {"streams", video->streams},
                     {"step", nameOf(video->step)}};
    if (video->timestep)
      json["video"]["timestep"] = *video->timestep;
  }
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
  if (json.contains("video"))
    conventions.video = readVideo(objectAt(json, "video"));
  return conventions;
}

} // namespace npuvae::meta
