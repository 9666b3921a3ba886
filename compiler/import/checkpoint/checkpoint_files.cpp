#include "compiler/import/checkpoint/checkpoint_files.h"

#include "compiler/import/checkpoint/checkpoint.h"
#include "meta/bundle/manifest.h"
#include "support/error_context.h"
#include "support/files.h"
#include "support/foreign_files.h"

#include <set>

namespace npuvae::importer {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view kDiffusersStem = "diffusion_pytorch_model";
constexpr const char *kConfigFile = "config.json";

/// Empty if the file cannot be read, which its reader then reports.
std::string firstBytesOf(const fs::path &path) {
  std::error_code unreadable;
  const uintmax_t size = fs::file_size(path, unreadable);
  if (unreadable)
    return {};
  return std::string(asText(readFileRange(path, 0, std::min<uintmax_t>(size, 64))));
}

bool isGguf(std::string_view start) {
  return start.starts_with("GGUF");
}

void addTensors(CheckpointFiles &files, const fs::path &path) {
  if (const std::string start = firstBytesOf(path); !isSafetensors(start)) {
    refusePickle(path, start);
    if (isGguf(start))
      throw Error("{} is a GGUF file; give the VAE's .safetensors file", path.string());
  }
  files.paths.push_back(path);
  files.tensors.merge(listSafetensors(path));
}

void addShards(CheckpointFiles &files, const fs::path &index) {
  const Json json = readJsonFile(index);
  std::set<fs::path> shards;
  within(index.string(), [&] {
    const Json &places = objectAt(json, "weight_map");
    for (const auto &item : places.items())
      shards.insert(fs::path(stringAt(places, item.key())).filename());
  });
  files.paths.push_back(index);
  for (const fs::path &shard : shards)
    addTensors(files, index.parent_path() / shard);
}

/// Takes the most precise of diffusers' variants.
void addWeightsIn(CheckpointFiles &files, const fs::path &folder) {
  for (const std::string_view variant : {"", ".fp32", ".fp16", ".bf16"}) {
    const fs::path whole = folder / fmt::format("{}{}.safetensors", kDiffusersStem, variant);
    const fs::path index =
        folder / fmt::format("{}.safetensors.index{}.json", kDiffusersStem, variant);
    if (fs::exists(whole))
      return addTensors(files, whole);
    files.paths.push_back(whole);
    if (fs::exists(index))
      return addShards(files, index);
  }
  for (const std::string_view variant : {"", ".fp16"}) {
    const fs::path pickle = folder / fmt::format("{}{}.bin", kDiffusersStem, variant);
    refusePickle(pickle, firstBytesOf(pickle));
  }
  if (meta::isBundle(folder))
    throw Error("{} is a folder that holds a bundle; name the model, or the bundle's meta.json",
                folder.string());
  throw Error("{} is a folder with no {}.safetensors, in it or in vae/; name the model's file",
              folder.string(), kDiffusersStem);
}

void addConfigIn(CheckpointFiles &files, const fs::path &folder) {
  files.paths.push_back(folder / kConfigFile);
  if (fs::exists(files.paths.back()))
    files.config = VaeConfig(files.paths.back());
}

} // namespace

bool isCheckpoint(const fs::path &path) {
  const std::string start = firstBytesOf(path);
  return fs::is_directory(path) || path.extension() == ".safetensors" || isSafetensors(start) ||
         isPickle(start) || isGguf(start);
}

CheckpointFiles openCheckpointFiles(const fs::path &path) {
  CheckpointFiles files;
  if (fs::is_directory(path)) {
    const fs::path folder = fs::is_directory(path / "vae") ? path / "vae" : path;
    addWeightsIn(files, folder);
    addConfigIn(files, folder);
    return files;
  }
  addTensors(files, path);
  // A config beside a file of any other name may be another model's.
  if (path.filename().string().starts_with(kDiffusersStem))
    addConfigIn(files, path.parent_path());
  return files;
}

} // namespace npuvae::importer
