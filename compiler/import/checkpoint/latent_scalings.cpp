#include "compiler/import/checkpoint/latent_scalings.h"

#include "compiler/import/checkpoint/checkpoint.h"

namespace npuvae::importer {
namespace {

/// VAEs that share an architecture, and whose single files do not hold their scaling.
struct Family {
  std::string_view name;
  int64_t latentChannels;
  double scale;
  double shift;
  /// A module that only this family's whole checkpoints have.
  const char *tellingModule;

  meta::LatentScaling scaling() const { return {std::string(name), {scale}, {shift}}; }
};

constexpr int64_t kFamilyLevels = 4;
constexpr std::array<Family, 4> kFamilies = {{
    {"sd", 4, 0.18215, 0, "cond_stage_model"},
    {"sdxl", 4, 0.13025, 0, "conditioner.embedders"},
    {"sd3", 16, 1.5305, 0.0609, "model.diffusion_model.joint_blocks"},
    {"flux1", 16, 0.3611, 0.1159, "model.diffusion_model.double_blocks"},
}};

const Family &familyNamed(std::string_view name) {
  const auto *found = std::ranges::find(kFamilies, name, &Family::name);
  if (found == kFamilies.end())
    throw Error("--family is \"{}\"; choose from {}", name,
                fmt::join(llvm::map_to_vector(kFamilies, std::mem_fn(&Family::name)), ", "));
  return *found;
}

meta::LatentScaling scalingInConfig(const VaeConfig &config, int64_t channels) {
  // A config without the key gets Stable Diffusion's number from diffusers too.
  const double scale = config.find("scaling_factor", numberAt).value_or(familyNamed("sd").scale);
  const double shift = config.find("shift_factor", numberAt).value_or(0);
  const auto means = config.find("latents_mean", numbersAt);
  const auto deviations = config.find("latents_std", numbersAt);
  if (!means || !deviations) {
    for (const Family &family : kFamilies)
      if (family.latentChannels == channels && family.scale == scale && family.shift == shift)
        return family.scaling();
    return {"", {scale}, {shift}};
  }
  if (std::ssize(*means) != channels || std::ssize(*deviations) != channels)
    throw Error("latents_mean and latents_std must have {} numbers each, one for each channel",
                channels);
  meta::LatentScaling scaling{"", {}, *means};
  for (const double deviation : *deviations)
    scaling.scale.push_back(scale / deviation);
  return scaling;
}

} // namespace

meta::LatentScaling scalingOfFamily(std::string_view family) {
  return familyNamed(family).scaling();
}

std::vector<meta::LatentScaling> findScalings(const CheckpointFiles &files,
                                              const Architecture &architecture,
                                              const std::optional<std::string> &family) {
  if (const std::optional<meta::LatentScaling> fixed = architecture.fixedScaling()) {
    if (family && family != fixed->family)
      throw Error("this VAE is {}, which has a scaling of its own; leave out --family",
                  fixed->family);
    return {*fixed};
  }
  const int64_t channels = architecture.latentChannels();
  if (family) {
    const Family &named = familyNamed(*family);
    if (named.latentChannels != channels)
      throw Error("the latents of {} have {} channels, and this VAE's {}", named.name,
                  named.latentChannels, channels);
    return {named.scaling()};
  }
  if (files.config.exists())
    return {scalingInConfig(files.config, channels)};
  // Playground v2.5 looks like SDXL but for these statistics, and scales by them.
  if (architecture.levels() != kFamilyLevels || files.tensors.contains("edm_mean"))
    return {};
  std::vector<meta::LatentScaling> possible;
  for (const Family &each : kFamilies) {
    if (each.latentChannels != channels)
      continue;
    if (hasModule(files.tensors, each.tellingModule))
      return {each.scaling()};
    possible.push_back(each.scaling());
  }
  return possible;
}

} // namespace npuvae::importer
