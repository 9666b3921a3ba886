#include "runtime/vae/vae.h"

#include "runtime/status_error.h"

namespace npuvae::runtime {
namespace fs = std::filesystem;
namespace {

using meta::VaePart;

FloatArray asBatch(FloatArray images, std::string_view role) {
  if (images.shape.size() == 3)
    images.shape.insert(images.shape.begin(), 1);
  if (images.shape.size() != 4 || images.values.empty())
    throw StatusError(NPUVAE_INVALID_ARGUMENT,
                      "the {} has the shape ({}), not batch x channels x height x width", role,
                      fmt::join(images.shape, "x"));
  return images;
}

/// Whether the decoder takes the batch whole, or in equal shares.
bool takes(const Decoder &decoder, const Shape &shape) {
  const Shape &own = decoder.interface().inputs[0].shape;
  return std::equal(own.begin() + 1, own.end(), shape.begin() + 1, shape.end()) &&
         shape[0] % own[0] == 0;
}

} // namespace

Vae::Vae(const fs::path &model, VaeOptions options) : options_(std::move(options)) {
  std::error_code failure;
  if (!fs::exists(fs::status(model, failure)))
    throw StatusError(NPUVAE_INVALID_ARGUMENT, "cannot read {}: {}", model.string(),
                      failure.message());
  // A file's own link is not followed, since its config lies beside the link.
  model_ = fs::is_directory(model)
               ? fs::canonical(model)
               : fs::canonical(fs::absolute(model).parent_path()) / model.filename();
  isBundle_ = fs::exists(model_ / meta::kManifestFile) && meta::isBundle(model_);
  if (options_.scaling)
    failingAs(NPUVAE_INVALID_ARGUMENT, [&] { options_.scaling->validate(); });
  if (isBundle_ && !options_.precision.empty())
    throw StatusError(NPUVAE_INVALID_ARGUMENT, "{} is a bundle, so its precision cannot change",
                      model.string());
  // On the host, full precision costs little time. An op list's weights are rounded already.
  if (!isBundle_ && options_.precision.empty() && model_.extension() != ".json" &&
      firstChoiceFor(options_.decoder.backend) == BackendKind::Cpu)
    options_.precision = "full";
}

Vae::LoadedPart &Vae::load(VaePart part) {
  if (const auto found = parts_.find(part); found != parts_.end())
    return found->second;
  LoadedPart loaded;
  if (isBundle_) {
    meta::VaeConventions &known = loaded.bundleConventions;
    known = failingAs(NPUVAE_BAD_BUNDLE, [&] {
      const auto lock = meta::FolderLock::forReading(model_);
      return meta::readManifest(model_).conventions;
    });
    if (known.part && known.part != part)
      throw StatusError(NPUVAE_INVALID_ARGUMENT, "{} is a bundle of the VAE's {}, not of its {}",
                        model_.string(), nameOf(*known.part), nameOf(part));
    if (!options_.family.empty())
      failingAs(NPUVAE_INVALID_ARGUMENT, [&] { known.narrowTo(options_.family); });
  } else {
    const ModelRequest request{model_,
                               part,
                               options_.family,
                               options_.precision,
                               options_.identity,
                               firstChoiceFor(options_.decoder.backend) == BackendKind::Cpu};
    loaded.model = failingAs(NPUVAE_COMPILE_FAILED, [&] {
      return std::make_unique<CachedModel>(request, options_.decoder.log, options_.warn);
    });
  }
  return parts_[part] = std::move(loaded);
}

const meta::VaeConventions &Vae::conventions(VaePart part) {
  const LoadedPart &loaded = load(part);
  return loaded.model ? loaded.model->conventions() : loaded.bundleConventions;
}

const meta::LatentScaling &Vae::scalingOf(VaePart part) {
  return options_.scaling ? *options_.scaling : conventions(part).onlyScaling();
}

const Decoder *Vae::latestDecoder() const {
  if (!latestPart_)
    return nullptr;
  const std::optional<Decoder> &decoder = parts_.at(*latestPart_).decoder;
  return decoder ? &*decoder : nullptr;
}

Decoder &Vae::decoderFor(VaePart part, const Shape &shape) {
  LoadedPart &loaded = load(part);
  std::optional<Decoder> &decoder = loaded.decoder;
  if (decoder && takes(*decoder, shape))
    return *decoder;
  decoder.reset();
  // One size of a checkpoint serves every batch. An ONNX model may have its batch fixed.
  Shape compiled = shape;
  if (model_.extension() != ".onnx")
    compiled[0] = 1;
  Decoder opened =
      isBundle_ ? Decoder(model_, options_.decoder) : failingAs(NPUVAE_COMPILE_FAILED, [&] {
        return loaded.model->open(compiled, options_.decoder);
      });
  if (!opened.interface().isSimple())
    throw StatusError(NPUVAE_INVALID_ARGUMENT,
                      "{} has other ports than one float image in and one out; use `npuvae "
                      "compile-model` and `run`, or a Decoder",
                      model_.string());
  if (!takes(opened, shape))
    throw StatusError(NPUVAE_INVALID_ARGUMENT,
                      "the bundle takes ({}), not ({}); give the model that it was compiled from, "
                      "which takes any size",
                      fmt::join(opened.interface().inputs[0].shape, "x"), fmt::join(shape, "x"));
  return decoder.emplace(std::move(opened));
}

Vae::Result Vae::run(VaePart part, const FloatArray &input, const Progress &progress) {
  Decoder &decoder = decoderFor(part, input.shape);
  latestPart_ = part;
  const meta::Port &from = decoder.interface().inputs[0], &to = decoder.interface().outputs[0];
  const int64_t shares = input.shape[0] / from.shape[0];
  Result result{{to.shape, std::vector<float>(to.size() * shares)}, to.layout};
  result.shape[0] *= shares;
  for (int64_t share = 0; share < shares; ++share)
    decoder.decode(std::span(input.values).subspan(share * from.size(), from.size()),
                   std::span(result.values).subspan(share * to.size(), to.size()),
                   [&](double fraction) {
                     if (progress)
                       progress((share + fraction) / shares);
                   });
  return result;
}

Vae::Result Vae::decode(FloatArray latent, LatentForm form, const Progress &progress) {
  constexpr VaePart kPart = VaePart::Decoder;
  if (form == LatentForm::Distribution)
    throw StatusError(NPUVAE_INVALID_ARGUMENT, "a distribution cannot be decoded; sample it first");
  latent = asBatch(std::move(latent), "latent");
  if (form == LatentForm::Scaled)
    latent = failingAs(NPUVAE_INVALID_ARGUMENT, [&] { return scalingOf(kPart).toOwn(latent); });
  else if (options_.warn && conventions(kPart).looksScaled(latent.values))
    options_.warn(meta::kLooksScaled);
  return run(kPart, latent, progress);
}

Vae::Result Vae::encode(FloatArray picture, LatentForm form, const Progress &progress) {
  const VaePart part = form == LatentForm::Distribution ? VaePart::Distribution : VaePart::Encoder;
  picture = asBatch(std::move(picture), "picture");
  if (form != LatentForm::Scaled)
    return run(part, picture, progress);
  const meta::LatentScaling scaling =
      failingAs(NPUVAE_INVALID_ARGUMENT, [&] { return scalingOf(part); });
  const Result own = run(part, picture, progress);
  return {failingAs(NPUVAE_INVALID_ARGUMENT, [&] { return scaling.toScaled(own); }), own.layout};
}

} // namespace npuvae::runtime
