#include "compiler/import/checkpoint/checkpoint.h"
#include "compiler/import/onnx/onnx_model.h"
#include "meta/bundle/vae_conventions_json.h"
#include "support/files.h"
#include "support/json.h"
#include "tools/common/file_type.h"
#include "tools/npuvae/model_file.h"
#include "tools/npuvae/output_files.h"

namespace npuvae::tool {
namespace {

/// Relative to the model's folder.
std::vector<std::string> filesOf(const std::filesystem::path &path, const ModelFile &model) {
  std::vector<std::string> names;
  if (const auto *checkpoint = dynamic_cast<const importer::Checkpoint *>(model.source.get())) {
    const std::filesystem::path folder = is_directory(path) ? path : path.parent_path();
    for (const std::filesystem::path &file : checkpoint->files())
      names.push_back(file.lexically_proximate(folder));
    return names;
  }
  if (!is_regular_file(path))
    throw Error("there is no file {}", path.string());
  names.push_back(path.filename());
  if (!hasExtension(path, ".json"))
    std::ranges::copy(importer::externalFilesOf(path), std::back_inserter(names));
  return names;
}

} // namespace

ExitStatus describe(const DescribeArguments &arguments) {
  const ModelFile model =
      openModelFile(arguments.model, partNamed(arguments.part), arguments.family);
  Json json = {{"vae", toJson(model.conventions)}, {"files", filesOf(arguments.model, model)}};
  if (const auto *checkpoint = dynamic_cast<const importer::Checkpoint *>(model.source.get()))
    json["latent"] = {{"channels", checkpoint->latentChannels()},
                      {"enlargement", checkpoint->enlargement()}};
  const std::string text = formatJson(json, 2) + '\n';
  if (arguments.output) {
    OutputFiles outputs;
    outputs.spareModel(arguments.model);
    outputs.claim(*arguments.output);
    replaceFile(*arguments.output, asBytes(text));
  } else {
    fmt::print("{}", text);
  }
  return ExitStatus::Fine;
}

} // namespace npuvae::tool
