#pragma once

#include "compiler/import/checkpoint/layer_builder.h"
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

  /// Both images have their channels last.
  virtual Tensor build(LayerBuilder &layers, const Tensor &input) const = 0;

  /// The modules that a checkpoint may hold besides this part.
  virtual std::vector<std::string> otherModules() const = 0;

  /// The scaling, if the VAE itself fixes it. Otherwise it depends on the family.
  virtual std::optional<meta::LatentScaling> fixedScaling() const = 0;
  virtual int64_t latentChannels() const = 0;
};

// Each gives null if the tensors are of another kind. Both arguments must outlive the result.

/// The VAE of Stable Diffusion, SDXL, SD3, FLUX.1 and FLUX.2.
std::unique_ptr<Architecture> findAutoencoderKl(const VaeTensors &tensors, const VaeConfig &config,
                                                meta::VaePart part);
/// TAESD and its kin.
std::unique_ptr<Architecture> findTinyAutoencoder(const VaeTensors &tensors,
                                                  const VaeConfig &config, meta::VaePart part);

} // namespace npuvae::importer
