#include "tools/npuvae/model_file.h"

#include "compiler/import/checkpoint/checkpoint.h"
#include "compiler/import/onnx/sources.h"

namespace npuvae::tool {

ModelFile openModelFile(const std::filesystem::path &path, std::optional<meta::VaePart> part,
                        const std::optional<std::string> &family) {
  if (importer::isCheckpoint(path)) {
    auto checkpoint =
        std::make_unique<importer::Checkpoint>(path, part.value_or(meta::VaePart::Decoder));
    meta::VaeConventions conventions = checkpoint->conventions(family);
    return {std::move(checkpoint), std::move(conventions)};
  }
  ModelFile model{std::make_unique<importer::OnnxFile>(path), {part}};
  if (family)
    model.conventions.scalings = {importer::scalingOfFamily(*family)};
  return model;
}

} // namespace npuvae::tool
