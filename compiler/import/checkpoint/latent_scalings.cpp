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

/// The statistics of each channel of Wan's own latents, which its single files do not hold.
/// Qwen-Image has those of Wan 2.1.
constexpr std::array kWan21Means = {-0.7571, -0.7089, -0.9113, 0.1075,  -0.1745, 0.9653,
                                    -0.1517, 1.5508,  0.4134,  -0.0715, 0.5517,  -0.3632,
                                    -0.1922, -0.9497, 0.2503,  -0.2921};
constexpr std::array kWan21Deviations = {2.8184, 1.4541, 2.3275, 2.6558, 1.2196, 1.7708,
                                         2.6052, 2.0743, 3.2687, 2.1526, 2.8652, 1.5579,
                                         1.6382, 1.1253, 2.8251, 1.9160};
constexpr std::array kWan22Means = {
    -0.2289, -0.0052, -0.1323, -0.2339, -0.2799, 0.0174,  0.1838,  0.1557,  -0.1382, 0.0542,
    0.2813,  0.0891,  0.1570,  -0.0098, 0.0375,  -0.1825, -0.2246, -0.1207, -0.0698, 0.5109,
    0.2665,  -0.2108, -0.2158, 0.2502,  -0.2055, -0.0322, 0.1109,  0.1567,  -0.0729, 0.0899,
    -0.2799, -0.1230, -0.0313, -0.1649, 0.0117,  0.0723,  -0.2839, -0.2083, -0.0520, 0.3748,
    0.0152,  0.1957,  0.1433,  -0.2944, 0.3573,  -0.0548, -0.1681, -0.0667};
constexpr std::array kWan22Deviations = {
    0.4765, 1.0364, 0.4514, 1.1677, 0.5313, 0.4990, 0.4818, 0.5013, 0.8158, 1.0344, 0.5894, 1.0901,
    0.6885, 0.6165, 0.8454, 0.4978, 0.5759, 0.3523, 0.7135, 0.6804, 0.5833, 1.4146, 0.8986, 0.5659,
    0.7069, 0.5338, 0.4889, 0.4917, 0.4069, 0.4999, 0.6866, 0.4093, 0.5709, 0.6065, 0.6415, 0.4944,
    0.5726, 1.2042, 0.5458, 1.6887, 0.3971, 1.0600, 0.3943, 0.5537, 0.5444, 0.4089, 0.7468, 0.7744};

const Family &familyNamed(std::string_view name) {
  const auto *found = std::ranges::find(kFamilies, name, &Family::name);
  if (found == kFamilies.end())
    throw Error("--family is \"{}\"; choose from {}", name,
                fmt::join(llvm::map_to_vector(kFamilies, std::mem_fn(&Family::name)), ", "));
  return *found;
}

meta::LatentScaling scalingByChannel(std::string family, int64_t channels, double scale,
                                     llvm::ArrayRef<double> means,
                                     llvm::ArrayRef<double> deviations) {
  if (std::ssize(means) != channels || std::ssize(deviations) != channels)
    throw Error("latents_mean and latents_std must have {} numbers each, one for each channel",
                channels);
  meta::LatentScaling scaling{std::move(family), {}, means.vec()};
  for (const double deviation : deviations)
    scaling.scale.push_back(scale / deviation);
  return scaling;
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
  return scalingByChannel("", channels, scale, *means, *deviations);
}

} // namespace

meta::LatentScaling scalingOfFamily(std::string_view family) {
  return familyNamed(family).scaling();
}

std::optional<meta::LatentScaling> scalingOfWan(const VaeConfig &config, int64_t channels) {
  const auto means = config.find("latents_mean", numbersAt);
  const auto deviations = config.find("latents_std", numbersAt);
  if (means && deviations)
    return scalingByChannel("wan", channels, 1, *means, *deviations);
  if (channels == std::ssize(kWan21Means))
    return scalingByChannel("wan", channels, 1, kWan21Means, kWan21Deviations);
  if (channels == std::ssize(kWan22Means))
    return scalingByChannel("wan", channels, 1, kWan22Means, kWan22Deviations);
  return std::nullopt;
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
  if (architecture.video())
    return {};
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
