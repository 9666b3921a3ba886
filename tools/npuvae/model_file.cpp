#include "tools/npuvae/model_file.h"

#include "compiler/import/onnx/sources.h"

namespace npuvae::tool {

ModelFile openModelFile(const std::filesystem::path &path, std::optional<meta::VaePart> part,
                        const std::optional<std::string> &family,
                        const importer::VideoOptions &video) {
  if (importer::isCheckpoint(path)) {
    auto checkpoint =
        std::make_unique<importer::Checkpoint>(path, part.value_or(meta::VaePart::Decoder), video);
    meta::VaeConventions conventions = checkpoint->conventions(family);
    return {std::move(checkpoint), std::move(conventions)};
  }
  if (video.step != meta::ClipStep::Whole || video.timestep)
    throw Error("{} is no checkpoint, so it has neither steps nor a timestep", path.string());
  ModelFile model{std::make_unique<importer::OnnxFile>(path), {part}};
  if (family)
    model.conventions.scalings = {importer::scalingOfFamily(*family)};
  return model;
}

ModelFile openModelOfBundle(const std::filesystem::path &path, const meta::VaeConventions &bundle) {
  const meta::VideoConventions video = bundle.video.value_or(meta::VideoConventions());
  return openModelFile(path, bundle.part, {}, {video.step, video.timestep});
}

} // namespace npuvae::tool
