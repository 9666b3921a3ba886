// A model at whatever size it is asked for. It is behind npuvae_vae, `decode` and `encode`.
// A failure is a StatusError.
#pragma once

#include "runtime/vae/cached_model.h"
#include "runtime/vae/clip_stream.h"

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
  /// For a decoder that takes one. Any other refuses all but 0.
  double timestep = 0;
  /// May be empty.
  Log warn;
};

struct BackendInUse {
  BackendKind kind = BackendKind::Auto;
  /// As a Decoder's.
  std::string fallbackReason;
};

class Vae {
public:
  /// The model is a checkpoint, an ONNX file or a bundle. It is read when it is first used.
  Vae(const std::filesystem::path &model, VaeOptions options);

  struct Result : FloatArray {
    meta::Layout layout;
  };

  /// The input is a batch of images or of clips, or one image without the batch axis. The result
  /// has that axis.
  Result decode(FloatArray latent, LatentForm form, const Progress &progress = {});
  Result encode(FloatArray picture, LatentForm form, const Progress &progress = {});

  /// These two are for clips. Where a single clip streams, they hold only a step's pictures.
  /// Otherwise all the frames come and go at once.
  void decodeFrames(FloatArray latent, LatentForm form, const FrameSink &sink,
                    const Progress &progress = {});
  Result encodeFrames(const FrameSource &clip, LatentForm form, const Progress &progress = {});

  const meta::VaeConventions &conventions(meta::VaePart part);

  /// That of the latest decode or encode. It is Auto before the first.
  const BackendInUse &latestBackend() const { return latestBackend_; }

private:
  /// Only a part's latest size stays loaded, since each has its own working memory.
  struct LoadedPart {
    /// Empty if the model is a bundle.
    std::map<meta::ClipStep, CachedModel> steps;
    meta::VaeConventions bundleConventions;
    std::optional<Decoder> decoder;
  };

  LoadedPart &load(meta::VaePart part);
  CachedModel &cachedModel(LoadedPart &loaded, meta::VaePart part, meta::ClipStep step) const;
  const meta::LatentScaling &scalingOf(meta::VaePart part);
  FloatArray ownLatent(FloatArray latent, LatentForm form);
  Result encoded(LatentForm form, const std::function<Result(meta::VaePart)> &encodeOwn);

  Decoder &decoderFor(meta::VaePart part, const Shape &shape);
  Result run(meta::VaePart part, FloatArray input, const Progress &progress);
  Result runInOnePiece(meta::VaePart part, const FloatArray &input, const Progress &progress);

  bool streams(meta::VaePart part, const Shape &shape);
  void stream(meta::VaePart part, const FrameSource &clip, const FrameSink &sink,
              const Progress &progress);

  std::filesystem::path model_;
  VaeOptions options_;
  bool isBundle_;
  std::map<meta::VaePart, LoadedPart> parts_;
  BackendInUse latestBackend_;
};

} // namespace npuvae::runtime
