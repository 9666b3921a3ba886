#include "meta/bundle/vae_conventions.h"

#include "support/named_enum.h"

#include <array>
#include <cmath>

namespace npuvae::meta {
namespace {

constexpr std::array<std::string_view, 3> kPartNames = {"decoder", "encoder", "distribution"};
constexpr std::array<std::string_view, 3> kStepNames = {"whole", "first", "later"};
constexpr int64_t kMaxPatch = 16;

float ofChannel(const std::vector<double> &numbers, int64_t channel) {
  return static_cast<float>(numbers[numbers.size() == 1 ? 0 : channel]);
}

bool isUniform(const LatentScaling &scaling) {
  return scaling.patch == 1 && scaling.scale.size() == 1 && scaling.shift.size() == 1;
}

void requireImages(const Shape &shape, int64_t patch) {
  if (shape.size() != 4 && !(shape.size() == 5 && patch == 1))
    throw Error("the latent's shape is {}, not batch x channels x height x width",
                fmt::join(shape, "x"));
}

/// Calls `visit(index in the scaled latent, index in the own one, scale, shift)`.
template <typename Visitor>
void forEachPair(const LatentScaling &scaling, const Shape &scaledShape, const Visitor &visit) {
  const Shape shape = isUniform(scaling) ? Shape{1, 1, 1, elementCount(scaledShape)} : scaledShape;
  const int64_t patch = scaling.patch, channels = shape[1], width = shape.back();
  // A clip's frames count as more rows.
  const int64_t height = shape[2] * (shape.size() == 5 ? shape[3] : 1);
  for (const std::vector<double> *numbers : {&scaling.scale, &scaling.shift})
    if (numbers->size() != 1 && std::ssize(*numbers) != channels)
      throw Error("a scaled latent of this VAE has {} channels, not {}", numbers->size(), channels);
  int64_t index = 0;
  for (int64_t plane = 0; plane < shape[0] * channels; ++plane) {
    const float scale = ofChannel(scaling.scale, plane % channels);
    const float shift = ofChannel(scaling.shift, plane % channels);
    for (int64_t y = 0; y < height; ++y) {
      const int64_t ownRow = (plane / (patch * patch) * height + y) * patch + plane / patch % patch;
      for (int64_t x = 0; x < width; ++x)
        visit(index++, (ownRow * width + x) * patch + plane % patch, scale, shift);
    }
  }
}

/// The root mean square of own latents whose scaled form has unit variance.
double usualSizeOf(const LatentScaling &scaling) {
  double square = 0;
  for (const double scale : scaling.scale)
    square += 1 / (scale * scale) / static_cast<double>(scaling.scale.size());
  for (const double shift : scaling.shift)
    square += shift * shift / static_cast<double>(scaling.shift.size());
  return std::sqrt(square);
}

std::string listFamilies(const std::vector<LatentScaling> &scalings) {
  std::vector<std::string> names(scalings.size());
  std::ranges::transform(scalings, names.begin(), &LatentScaling::family);
  return fmt::format("{}", fmt::join(names, " or "));
}

} // namespace

std::string_view nameOf(VaePart part) {
  return kPartNames.at(static_cast<size_t>(part));
}

VaePart parseVaePart(std::string_view name) {
  if (const auto part = findEnumerator<VaePart>(kPartNames, name))
    return *part;
  throw Error("a VAE has no part \"{:.60}\"; choose from {}", name, fmt::join(kPartNames, ", "));
}

std::string_view nameOf(ClipStep step) {
  return kStepNames.at(static_cast<size_t>(step));
}

ClipStep parseClipStep(std::string_view name) {
  if (const auto step = findEnumerator<ClipStep>(kStepNames, name))
    return *step;
  throw Error("there is no step \"{:.60}\"; choose from {}", name, fmt::join(kStepNames, ", "));
}

int64_t VideoConventions::framesMadeFrom(int64_t frames, bool isEncoder) const {
  if (!isEncoder)
    return 1 + (frames - 1) * enlargement;
  if (const int64_t over = (frames - 1) % enlargement; over != 0)
    throw Error(
        "the clip has {} frames, and this VAE takes one and then {} at a time; give {} or {}",
        frames, enlargement, frames - over, frames - over + enlargement);
  return 1 + (frames - 1) / enlargement;
}

void LatentScaling::validate() const {
  const auto isScale = [](double number) { return std::isnormal(static_cast<float>(number)); };
  const auto isShift = [](double number) { return std::isfinite(static_cast<float>(number)); };
  if (scale.empty() || shift.empty() || !std::ranges::all_of(scale, isScale) ||
      !std::ranges::all_of(shift, isShift))
    throw Error("the latent's scale and shift must be finite, and the scale not 0");
  if (patch < 1 || patch > kMaxPatch)
    throw Error("the latent's patches must have a side of 1 to {}, not {}", kMaxPatch, patch);
}

FloatArray LatentScaling::toOwn(const FloatArray &scaled) const {
  FloatArray own{scaled.shape, std::vector<float>(scaled.values.size())};
  if (!isUniform(*this)) {
    const Shape &from = scaled.shape;
    requireImages(from, patch);
    if (from[1] % (patch * patch) != 0)
      throw Error("{0} channels are no patches of {1}x{1} pixels", from[1], patch);
    if (patch > 1)
      own.shape = {from[0], from[1] / (patch * patch), from[2] * patch, from[3] * patch};
  }
  forEachPair(*this, scaled.shape, [&](int64_t from, int64_t to, float factor, float offset) {
    own.values[to] = scaled.values[from] / factor + offset;
  });
  return own;
}

FloatArray LatentScaling::toScaled(const FloatArray &own) const {
  FloatArray scaled{own.shape, std::vector<float>(own.values.size())};
  if (!isUniform(*this)) {
    const Shape &from = own.shape;
    requireImages(from, patch);
    if (from[2] % patch != 0 || from[3] % patch != 0)
      throw Error("a latent of {0}x{1} pixels does not divide into patches of {2}x{2}; crop the "
                  "picture",
                  from[3], from[2], patch);
    if (patch > 1)
      scaled.shape = {from[0], from[1] * patch * patch, from[2] / patch, from[3] / patch};
  }
  forEachPair(*this, scaled.shape, [&](int64_t to, int64_t from, float factor, float offset) {
    scaled.values[to] = (own.values[from] - offset) * factor;
  });
  return scaled;
}

void VaeConventions::narrowTo(std::string_view family) {
  const auto found = std::ranges::find(scalings, family, &LatentScaling::family);
  if (found == scalings.end())
    throw Error("the bundle knows no family \"{}\"; compile its model with --family", family);
  scalings = {*found};
}

const LatentScaling &VaeConventions::onlyScaling() const {
  if (scalings.empty())
    throw Error("the model does not say how its latents are scaled; give --family, or "
                "--latent-scale and --latent-shift");
  if (scalings.size() > 1)
    throw Error("the VAE may be that of {0}, whose latents are scaled differently; give --family "
                "{0}",
                listFamilies(scalings));
  return scalings.front();
}

bool VaeConventions::looksScaled(std::span<const float> latent) const {
  // Pictures differ among themselves by nearly this factor.
  constexpr double kLeastTellingRatio = 2;
  double square = 0;
  for (const double value : latent)
    square += value * value / static_cast<double>(latent.size());
  const double size = std::sqrt(square);
  // Scaled latents have a size of about 1, and the line lies half-way by ratio.
  return !isEncoder() && !scalings.empty() && size > 0 &&
         std::ranges::all_of(scalings, [&](const LatentScaling &scaling) {
           const double usual = usualSizeOf(scaling);
           return scaling.patch == 1 && usual >= kLeastTellingRatio && size < std::sqrt(usual);
         });
}

} // namespace npuvae::meta
