// What a VAE's numbers mean to the pipeline around it. The op list does not depend on any of it.
#pragma once

#include "support/float_array.h"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace npuvae::meta {

enum class VaePart : uint8_t {
  Decoder,
  /// Gives the mean of the latent's distribution.
  Encoder,
  /// The encoder with twice the channels: the mean, and then the logarithm of the variance.
  Distribution,
};

/// "decoder", "encoder" or "distribution".
std::string_view nameOf(VaePart part);
VaePart parseVaePart(std::string_view name);

/// How much of a clip one decode takes.
enum class ClipStep : uint8_t {
  Whole,
  /// The first latent frame. Its further outputs start the state of the later steps.
  First,
  /// Any other latent frame.
  Later,
};

/// "whole", "first" or "later".
std::string_view nameOf(ClipStep step);
ClipStep parseClipStep(std::string_view name);

/// Clips are [batch, channels, frames, height, width].
struct VideoConventions {
  static constexpr int64_t kMaxEnlargement = 32;

  /// The first latent frame stands for one picture, and each later one for this many.
  int64_t enlargement = 1;
  /// Whether no frame depends on a later one, so that the part can go in steps.
  bool streams = false;
  /// Only some decoders take one.
  std::optional<double> timestep;
  ClipStep step = ClipStep::Whole;

  /// How many frames the first or a later step takes.
  int64_t framesOfStep(ClipStep which, bool isEncoder) const {
    return which == ClipStep::Later && isEncoder ? enlargement : 1;
  }
  /// The length of the result for a whole clip. Throws if an encoder would leave frames over.
  int64_t framesMadeFrom(int64_t frames, bool isEncoder) const;

  friend bool operator==(const VideoConventions &, const VideoConventions &) = default;
};

/// Between a diffusion model's latent, which is called scaled, and the VAE's own.
struct LatentScaling {
  /// Such as "sdxl". Empty where only the numbers are known.
  std::string family;
  /// own = scaled / scale + shift. Each has one number, or one for each scaled channel.
  std::vector<double> scale = {1};
  std::vector<double> shift = {0};
  /// A scaled pixel holds a square of own pixels with this side, as [channel][row][column].
  int64_t patch = 1;

  /// Throws unless the numbers are finite and no scale is 0.
  void validate() const;

  /// These two throw if the shape does not fit. Unless every element is treated alike, it must be
  /// [batch, channels, height, width], or without patches have frames after the channels.
  FloatArray toOwn(const FloatArray &scaled) const;
  FloatArray toScaled(const FloatArray &own) const;

  friend bool operator==(const LatentScaling &, const LatentScaling &) = default;
};

/// Whatever is absent is not known.
struct VaeConventions {
  std::optional<VaePart> part;
  /// Black and white in the picture: "-1..1" or "0..1".
  std::optional<std::string> range;
  /// Several, if the model's file cannot tell which family it is of.
  std::vector<LatentScaling> scalings;
  std::optional<VideoConventions> video;

  bool isEncoder() const { return part && part != VaePart::Decoder; }

  /// Keeps the scaling of this family alone. Throws if there is none.
  void narrowTo(std::string_view family);

  /// Throws, with the options that would settle it, unless there is exactly one.
  const LatentScaling &onlyScaling() const;

  /// Whether values that are meant to be the VAE's own are of the size that scaled ones have.
  bool looksScaled(std::span<const float> latent) const;

  friend bool operator==(const VaeConventions &, const VaeConventions &) = default;
};

/// The warning for such a latent.
inline constexpr std::string_view kLooksScaled =
    "the latent's values are as small as a diffusion model's; if it comes straight from one, give "
    "--scaled";

} // namespace npuvae::meta
