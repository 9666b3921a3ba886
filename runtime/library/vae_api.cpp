#include "runtime/library/c_calls.h"
#include "runtime/vae/vae.h"
#include "support/finite.h"
#include "support/limits.h"

using namespace npuvae;
using namespace npuvae::runtime;

static_assert(static_cast<int>(LatentForm::Own) == NPUVAE_LATENT_OWN &&
              static_cast<int>(LatentForm::Scaled) == NPUVAE_LATENT_SCALED &&
              static_cast<int>(LatentForm::Distribution) == NPUVAE_LATENT_DISTRIBUTION);

namespace {

constexpr size_t kFirstVaeOptionsSize = offsetof(npuvae_vae_options, latent_shift) + sizeof(double);

VaeOptions toVaeOptions(const npuvae_vae_options &given, Log warn) {
  const auto textOf = [](const char *text) { return text ? text : ""; };
  VaeOptions options{.decoder = toDecoderOptions(given.backend, given.threads),
                     .family = textOf(given.family),
                     .precision = textOf(given.precision),
                     .identity = textOf(given.identity),
                     .timestep = given.timestep,
                     .warn = std::move(warn)};
  if (given.latent_scale != 0 || given.latent_shift != 0)
    options.scaling = {"", {given.latent_scale}, {given.latent_shift}};
  return options;
}

FloatArray copyOf(const npuvae_array *array) {
  if (nonNull(array, "input")->rank > limits::kRank)
    throw StatusError(NPUVAE_INVALID_ARGUMENT, "the input has {} axes", array->rank);
  const Shape shape(array->shape, nonNull(array->shape, "input's shape") + array->rank);
  if (std::ranges::any_of(shape, [](int64_t extent) { return extent < 1; }) ||
      uncheckedElementCount(shape) > limits::kTensorElements)
    throw StatusError(NPUVAE_INVALID_ARGUMENT, "the input has the shape ({})",
                      fmt::join(shape, "x"));
  return {shape, {array->data, nonNull(array->data, "input's data") + elementCount(shape)}};
}

npuvae_array viewOf(const FloatArray &array) {
  return {array.values.data(), array.shape.data(), array.shape.size()};
}

LatentForm toLatentForm(npuvae_latent_form form) {
  if (form < NPUVAE_LATENT_OWN || form > NPUVAE_LATENT_DISTRIBUTION)
    throw StatusError(NPUVAE_INVALID_ARGUMENT, "there is no latent form number {}", form);
  return static_cast<LatentForm>(form);
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming): these names are C's.

struct npuvae_vae : ProcessBound {
  npuvae_vae(const char *model, const npuvae_vae_options &options)
      : vae(model, toVaeOptions(options, [this](std::string_view text) { warn(text); })) {}

  void warn(std::string_view text) {
    warnings += fmt::format("{}{}", warnings.empty() ? "" : "\n", text);
  }

  void warnOfNonFinite(int64_t count) {
    if (count > 0)
      warn(fmt::format("{} values of the result are NaN or infinite; the input may be far too "
                       "large for the model",
                       count));
  }

  void call(Vae::Result (Vae::*work)(FloatArray, LatentForm, const Progress &),
            const npuvae_array *input, npuvae_latent_form form,
            const npuvae_decode_options *options, npuvae_array *output) {
    const ExclusiveUse use = claim();
    warnings.clear();
    nonNull(output, "place for the result");
    reportingProgress(options, [&](const Progress &progress) {
      result = (vae.*work)(copyOf(input), toLatentForm(form), progress);
      *output = viewOf(result);
    });
    warnOfNonFinite(countNonFinite(result.values));
  }

  void decodeFrames(const npuvae_array *latent, npuvae_latent_form form,
                    const npuvae_decode_options *options, npuvae_frames_callback receive,
                    void *userData) {
    const ExclusiveUse use = claim();
    warnings.clear();
    nonNull(receive, "callback for the frames");
    int64_t nonFinite = 0;
    const auto sink = [&](const FloatArray &frames, const Shape &) {
      nonFinite += countNonFinite(frames.values);
      if (const npuvae_array view = viewOf(frames); receive(&view, userData) != 0)
        throw Cancelled();
    };
    reportingProgress(options, [&](const Progress &progress) {
      vae.decodeFrames(copyOf(latent), toLatentForm(form), sink, progress);
    });
    warnOfNonFinite(nonFinite);
  }

  std::string warnings;
  Vae vae;
  Vae::Result result{};
};

npuvae_status npuvae_vae_open(const char *model_path, const npuvae_vae_options *options,
                              npuvae_vae **vae) {
  return statusOf([&] {
    *nonNull(vae, "place for the VAE") = nullptr;
    *vae = new npuvae_vae(nonNull(model_path, "model's path"),
                          readOptions(options, kFirstVaeOptionsSize));
  });
}

void npuvae_vae_close(npuvae_vae *vae) {
  if (vae && vae->isInThisProcess())
    delete vae;
}

npuvae_status npuvae_vae_decode(npuvae_vae *vae, const npuvae_array *latent,
                                npuvae_latent_form form, const npuvae_decode_options *options,
                                npuvae_array *picture) {
  return statusOf([&] { nonNull(vae, "VAE")->call(&Vae::decode, latent, form, options, picture); });
}

npuvae_status npuvae_vae_decode_frames(npuvae_vae *vae, const npuvae_array *latent,
                                       npuvae_latent_form form,
                                       const npuvae_decode_options *options,
                                       npuvae_frames_callback receive, void *user_data) {
  return statusOf(
      [&] { nonNull(vae, "VAE")->decodeFrames(latent, form, options, receive, user_data); });
}

npuvae_status npuvae_vae_encode(npuvae_vae *vae, const npuvae_array *picture,
                                npuvae_latent_form form, const npuvae_decode_options *options,
                                npuvae_array *latent) {
  return statusOf([&] { nonNull(vae, "VAE")->call(&Vae::encode, picture, form, options, latent); });
}

npuvae_backend npuvae_vae_backend(const npuvae_vae *vae) {
  return static_cast<npuvae_backend>(vae ? vae->vae.latestBackend().kind : BackendKind::Auto);
}

const char *npuvae_vae_fallback_reason(const npuvae_vae *vae) {
  return vae ? vae->vae.latestBackend().fallbackReason.c_str() : "";
}

const char *npuvae_vae_warnings(const npuvae_vae *vae) {
  return vae ? vae->warnings.c_str() : "";
}

// NOLINTEND(readability-identifier-naming)
