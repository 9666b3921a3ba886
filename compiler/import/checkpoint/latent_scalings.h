// How the pipelines around a checkpoint's VAE scale its latents.
#pragma once

#include "compiler/import/checkpoint/architecture.h"
#include "compiler/import/checkpoint/checkpoint_files.h"

namespace npuvae::importer {

/// All that the checkpoint leaves possible, or else that of the `family`.
std::vector<meta::LatentScaling> findScalings(const CheckpointFiles &files,
                                              const Architecture &architecture,
                                              const std::optional<std::string> &family);

/// That in the config, or else that of the released VAE with so many latent channels, if any.
std::optional<meta::LatentScaling> scalingOfWan(const VaeConfig &config, int64_t channels);

} // namespace npuvae::importer
