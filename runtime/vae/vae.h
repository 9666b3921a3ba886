// A model at whatever size it is asked for. It is behind npuvae_vae, `decode` and `encode`.
// A failure is a StatusError.
#pragma once

#include "runtime/vae/cached_model.h"

#include <map>

namespace npuvae::runtime {

enum class LatentForm : uint8_t {
  /// What the VAE's own `decode` takes.
  Own,
  /// What the diffusion model works on.
  Scaled,
  /// Only from an encoder: own means, and then the logarithms of their variances.
  Distribution,
};

struct VaeOptions {
  DecoderOptions decoder;
  /// As in a ModelRequest.
  std::string family;
  std::string precision;
  std::string identity;
  /// Takes the place of the model's own.
  std::optional<meta::LatentScaling> scaling;
  /// May be empty.
  Log warn;
};

class Vae {
public:
  /// The model is a checkpoint, an ONNX file or a bundle. It is read when it is first used.
  Vae(const std::filesystem::path &model, VaeOptions options);

  struct Result : FloatArray {
    meta::Layout layout;
  };

  /// The input is a batch of images, or one without the batch axis. The result has that axis.
  Result decode(FloatArray latent, LatentForm form, const Progress &progress = {});
  Result encode(FloatArray picture, LatentForm form, const Progress &progress = {});

  const meta::VaeConventions &conventions(meta::VaePart part);

  /// That of the latest decode or encode; null before the first.
  const Decoder *latestDecoder() const;

private:
  /// Only a part's latest size stays loaded, since each has its own working memory.
  struct LoadedPart {
    /// Null if the model is a bundle.
    std::unique_ptr<CachedModel> model;
    meta::VaeConventions bundleConventions;
    std::optional<Decoder> decoder;
  };

  LoadedPart &load(meta::VaePart part);
  const meta::LatentScaling &scalingOf(meta::VaePart part);
  Decoder &decoderFor(meta::VaePart part, const Shape &shape);
  Result run(meta::VaePart part, const FloatArray &input, const Progress &progress);

  std::filesystem::path model_;
  VaeOptions options_;
  bool isBundle_;
  std::map<meta::VaePart, LoadedPart> parts_;
  std::optional<meta::VaePart> latestPart_;
};

} // namespace npuvae::runtime
