// Which files a checkpoint's path stands for.
#pragma once

#include "compiler/import/checkpoint/vae_config.h"
#include "support/safetensors.h"

namespace npuvae::importer {

struct CheckpointFiles {
  /// All of the checkpoint's, which may hold more than the VAE.
  std::map<std::string, TensorInFile> tensors;
  VaeConfig config;
  /// Those that were read, and those that would have been preferred.
  std::vector<std::filesystem::path> paths;
};

CheckpointFiles openCheckpointFiles(const std::filesystem::path &path);

} // namespace npuvae::importer
