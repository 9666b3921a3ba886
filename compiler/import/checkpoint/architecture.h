#pragma once

#include "compiler/import/checkpoint/clip_builder.h"
#include "compiler/import/checkpoint/vae_config.h"
#include "meta/bundle/vae_conventions.h"

#include <memory>

namespace npuvae::importer {

/// One part of a kind of VAE, with the sizes that its tensors and its config give.
class Architecture {
public:
  virtual ~Architecture() = default;

  virtual int64_t inputChannels() const = 0;
  /// The resolutions between the latent and the picture, each twice the one before.
  virtual int64_t levels() const = 0;

  /// Empty for a VAE of pictures, whose clips have one frame.
  virtual std::optional<meta::VideoConventions> video() const = 0;

  virtual Clip buildClip(ClipBuilder &clips, const Clip &input) const = 0;

  /// The modules that a checkpoint may hold besides this part.
  virtual std::vector<std::string> otherModules() const = 0;

  /// The scaling, if the VAE itself fixes it. Otherwise it depends on the family.
  virtual std::optional<meta::LatentScaling> fixedScaling() const = 0;
  virtual int64_t latentChannels() const = 0;

  /// How many times higher and wider a picture is than its latent.
  int64_t enlargement() const { return int64_t{1} << (levels() - 1); }
};

class PictureArchitecture : public Architecture {
public:
  /// Both images have their channels last.
  virtual Tensor build(LayerBuilder &layers, const Tensor &input) const = 0;

  std::optional<meta::VideoConventions> video() const final { return std::nullopt; }

  Clip buildClip(ClipBuilder &clips, const Clip &input) const final {
    return eachFrame(input, [&](mlir::Value image) { return build(clips.layers(), image); });
  }
};

/// Two to that power. Throws if no VAE doubles so often.
int64_t enlargementOfDoublings(int64_t doublings);

/// The side of the squares of pixels that a VAE's outermost convolution holds in so many channels.
/// Without a config, the pictures are taken to be RGB.
int64_t patchSideOf(const VaeConfig &config, int64_t channels, int64_t unlessConfigured);

/// Throws unless the tensors have as many `modules` as the config says.
void requireCount(std::string_view modules, int64_t found, int64_t configured);

// Each gives null if the tensors are of another kind. Both arguments must outlive the result.

/// The VAE of Stable Diffusion, SDXL, SD3, FLUX.1 and FLUX.2.
std::unique_ptr<Architecture> findAutoencoderKl(const VaeTensors &tensors, const VaeConfig &config,
                                                meta::VaePart part);
/// DC-AE, the VAE of Sana.
std::unique_ptr<Architecture> findDcAutoencoder(const VaeTensors &tensors, const VaeConfig &config,
                                                meta::VaePart part);
/// TAESD and its kin.
std::unique_ptr<Architecture> findTinyAutoencoder(const VaeTensors &tensors,
                                                  const VaeConfig &config, meta::VaePart part);
/// The VAE of Wan 2.1, Wan 2.2 and Qwen-Image.
std::unique_ptr<Architecture> findWanAutoencoder(const VaeTensors &tensors, const VaeConfig &config,
                                                 meta::VaePart part);
/// The VAE of LTX-Video. Some of its decoders take a timestep.
std::unique_ptr<Architecture> findLtxAutoencoder(const VaeTensors &tensors, const VaeConfig &config,
                                                 meta::VaePart part, double timestep);

} // namespace npuvae::importer
