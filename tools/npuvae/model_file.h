// A checkpoint or an ONNX file, as the command line names it.
#pragma once

#include "compiler/import/checkpoint/checkpoint.h"
#include "meta/bundle/vae_conventions.h"
#include "tools/npuvae/commands.h"

#include <filesystem>
#include <memory>

namespace npuvae::tool {

struct ModelFile {
  std::unique_ptr<importer::ModelSource> source;
  /// What the file, the part and the family say.
  meta::VaeConventions conventions;
};

/// Without a part, a checkpoint gives its decoder.
ModelFile openModelFile(const std::filesystem::path &path, std::optional<meta::VaePart> part,
                        const std::optional<std::string> &family = {},
                        const importer::VideoOptions &video = {});

inline std::optional<meta::VaePart> partNamed(const std::optional<std::string> &name) {
  return name ? std::optional(meta::parseVaePart(*name)) : std::nullopt;
}

/// The part of the model that a bundle with these conventions was compiled from.
ModelFile openModelOfBundle(const std::filesystem::path &path, const meta::VaeConventions &bundle);

} // namespace npuvae::tool
