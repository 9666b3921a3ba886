#include "runtime/vae/vae.h"

#include "runtime/status_error.h"

namespace npuvae::runtime {
namespace fs = std::filesystem;
namespace {

using meta::ClipStep;
using meta::VaePart;

FloatArray asBatch(FloatArray images, std::string_view role) {
  if (images.shape.size() == 3)
    images.shape.insert(images.shape.begin(), 1);
  if (images.shape.size() < 4 || images.shape.size() > kClipRank || images.values.empty())
    throw StatusError(NPUVAE_INVALID_ARGUMENT,
                      "the {} has the shape ({}), not batch x channels x height x width, with "
                      "frames after the channels if it is a clip",
                      role, fmt::join(images.shape, "x"));
  return images;
}

/// Whether the decoder takes the batch whole, or in equal shares.
bool takes(const Decoder &decoder, const Shape &shape) {
  const Shape &own = decoder.interface().inputs[0].shape;
  return std::equal(own.begin() + 1, own.end(), shape.begin() + 1, shape.end()) &&
         shape[0] % own[0] == 0;
}

/// Whether one array of floats goes in, and one comes out.
bool isOneToOne(const meta::ModelInterface &interface) {
  const auto isOne = [](const std::vector<meta::Port> &ports) {
    return ports.size() == 1 && ports[0].elementType == meta::ElementType::Float32;
  };
  return isOne(interface.inputs) && isOne(interface.outputs);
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
  if (!isBundle_ && options_.precision.empty() && model_.extension() != ".json")
    options_.precision =
        firstChoiceFor(options_.decoder.backend) == BackendKind::Cpu ? "full" : "standard";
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
    if (known.video && known.video->step != ClipStep::Whole)
      throw StatusError(NPUVAE_INVALID_ARGUMENT,
                        "{} is one step of a stream; give the checkpoint that it was compiled from",
                        model_.string());
    if (part == VaePart::Decoder && options_.timestep != 0 &&
        !(known.video && known.video->timestep == options_.timestep))
      throw StatusError(NPUVAE_INVALID_ARGUMENT, "{} is a bundle, so its timestep cannot change",
                        model_.string());
    if (!options_.family.empty())
      failingAs(NPUVAE_INVALID_ARGUMENT, [&] { known.narrowTo(options_.family); });
  } else {
    cachedModel(loaded, part, ClipStep::Whole);
  }
  return parts_[part] = std::move(loaded);
}

CachedModel &Vae::cachedModel(LoadedPart &loaded, VaePart part, ClipStep step) const {
  const ModelRequest request{.path = model_,
                             .part = part,
                             .family = options_.family,
                             .precision = options_.precision,
                             .identity = options_.identity,
                             .isCpuOnly =
                                 firstChoiceFor(options_.decoder.backend) == BackendKind::Cpu,
                             .step = step,
                             .timestep = part == VaePart::Decoder ? options_.timestep : 0};
  failingAs(NPUVAE_COMPILE_FAILED,
            [&] { loaded.steps.try_emplace(step, request, options_.decoder.log, options_.warn); });
  return loaded.steps.at(step);
}

const meta::VaeConventions &Vae::conventions(VaePart part) {
  const LoadedPart &loaded = load(part);
  return isBundle_ ? loaded.bundleConventions : loaded.steps.at(ClipStep::Whole).conventions();
}

const meta::LatentScaling &Vae::scalingOf(VaePart part) {
  return options_.scaling ? *options_.scaling : conventions(part).onlyScaling();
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
        return cachedModel(loaded, part, ClipStep::Whole).open(compiled, options_.decoder);
      });
  // The ports of clips and of patches are no plain images.
  const bool isVideo = shape.size() == kClipRank || conventions(part).video;
  if (!(isVideo ? isOneToOne(opened.interface()) : opened.interface().isSimple()))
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

Vae::Result Vae::runInOnePiece(VaePart part, const FloatArray &input, const Progress &progress) {
  Decoder &decoder = decoderFor(part, input.shape);
  latestBackend_ = {decoder.backend(), decoder.fallbackReason()};
  const meta::Port &from = decoder.interface().inputs[0], &to = decoder.interface().outputs[0];
  const int64_t shares = input.shape[0] / from.shape[0];
  Result result{{to.shape, std::vector<float>(to.size() * shares)},
                conventions(part).video ? meta::Layout::ChannelsFirst : to.layout};
  result.shape[0] *= shares;
  for (int64_t share = 0; share < shares; ++share)
    decoder.decode(std::span(input.values).subspan(share * from.size(), from.size()),
                   std::span(result.values).subspan(share * to.size(), to.size()),
                   partOf(progress, share, 1, shares));
  return result;
}

bool Vae::streams(VaePart part, const Shape &shape) {
  const std::optional<meta::VideoConventions> &video = conventions(part).video;
  return !isBundle_ && video && video->streams && shape.size() == kClipRank &&
         shape[kFrameAxis] > 1;
}

void Vae::stream(VaePart part, const FrameSource &clip, const FrameSink &sink,
                 const Progress &progress) {
  const meta::VaeConventions known = conventions(part);
  failingAs(NPUVAE_INVALID_ARGUMENT,
            [&] { known.video.value().framesMadeFrom(clip.shape[kFrameAxis], known.isEncoder()); });
  LoadedPart &loaded = load(part);
  loaded.decoder.reset();
  // No compile should come between two frames.
  failingAs(NPUVAE_COMPILE_FAILED, [&] {
    for (const ClipStep step : {ClipStep::First, ClipStep::Later})
      cachedModel(loaded, part, step).prepare(shapeOfStep(clip.shape, known, step));
  });
  DecoderOptions decoderOptions = options_.decoder;
  decoderOptions.isStream = true;
  const auto open = [&](ClipStep step) {
    Decoder decoder = failingAs(NPUVAE_COMPILE_FAILED, [&] {
      return cachedModel(loaded, part, step)
          .open(shapeOfStep(clip.shape, known, step), decoderOptions);
    });
    latestBackend_ = {decoder.backend(), decoder.fallbackReason()};
    return decoder;
  };
  streamClip(clip, sink, known, open, progress);
}

Vae::Result Vae::run(VaePart part, FloatArray input, const Progress &progress) {
  if (!streams(part, input.shape)) {
    // A clip of one frame has the bundle of a picture.
    const bool isStill = !isBundle_ && conventions(part).video && input.shape.size() == kClipRank &&
                         input.shape[kFrameAxis] == 1;
    if (isStill)
      input.shape.erase(input.shape.begin() + kFrameAxis);
    Result result = runInOnePiece(part, input, progress);
    if (isStill)
      result.shape.insert(result.shape.begin() + kFrameAxis, 1);
    return result;
  }

  const int64_t clips = std::exchange(input.shape[0], 1), size = elementCount(input.shape);
  Result result{{}, meta::Layout::ChannelsFirst};
  stream(part, FrameSource::of(input), collectingInto(result), partOf(progress, 0, 1, clips));
  for (int64_t clip = 1; clip < clips; ++clip, ++result.shape[0]) {
    std::copy_n(input.values.begin() + clip * size, size, input.values.begin());
    FloatArray next;
    stream(part, FrameSource::of(input), collectingInto(next), partOf(progress, clip, 1, clips));
    result.values.insert(result.values.end(), next.values.begin(), next.values.end());
  }
  return result;
}

FloatArray Vae::ownLatent(FloatArray latent, LatentForm form) {
  constexpr VaePart kPart = VaePart::Decoder;
  if (form == LatentForm::Distribution)
    throw StatusError(NPUVAE_INVALID_ARGUMENT, "a distribution cannot be decoded; sample it first");
  latent = asBatch(std::move(latent), "latent");
  if (form == LatentForm::Scaled)
    return failingAs(NPUVAE_INVALID_ARGUMENT, [&] { return scalingOf(kPart).toOwn(latent); });
  if (options_.warn && conventions(kPart).looksScaled(latent.values))
    options_.warn(meta::kLooksScaled);
  return latent;
}

Vae::Result Vae::decode(FloatArray latent, LatentForm form, const Progress &progress) {
  return run(VaePart::Decoder, ownLatent(std::move(latent), form), progress);
}

void Vae::decodeFrames(FloatArray latent, LatentForm form, const FrameSink &sink,
                       const Progress &progress) {
  if (latent.shape.size() != kClipRank)
    throw StatusError(NPUVAE_INVALID_ARGUMENT,
                      "the latent has the shape ({}), not batch x channels x frames x height x "
                      "width",
                      fmt::join(latent.shape, "x"));
  latent = ownLatent(std::move(latent), form);
  if (latent.shape[0] == 1 && streams(VaePart::Decoder, latent.shape))
    return stream(VaePart::Decoder, FrameSource::of(latent), sink, progress);
  FloatArray clip = run(VaePart::Decoder, std::move(latent), progress);
  const Shape shape = clip.shape;
  sink(std::move(clip), shape);
}

Vae::Result Vae::encoded(LatentForm form, const std::function<Result(VaePart)> &encodeOwn) {
  const VaePart part = form == LatentForm::Distribution ? VaePart::Distribution : VaePart::Encoder;
  if (form != LatentForm::Scaled)
    return encodeOwn(part);
  const meta::LatentScaling scaling =
      failingAs(NPUVAE_INVALID_ARGUMENT, [&] { return scalingOf(part); });
  const Result own = encodeOwn(part);
  return {failingAs(NPUVAE_INVALID_ARGUMENT, [&] { return scaling.toScaled(own); }), own.layout};
}

Vae::Result Vae::encode(FloatArray picture, LatentForm form, const Progress &progress) {
  picture = asBatch(std::move(picture), "picture");
  return encoded(form, [&](VaePart part) { return run(part, std::move(picture), progress); });
}

Vae::Result Vae::encodeFrames(const FrameSource &clip, LatentForm form, const Progress &progress) {
  return encoded(form, [&](VaePart part) {
    if (clip.shape[0] > 1 || !streams(part, clip.shape))
      return run(part, clip.read(0, clip.shape[kFrameAxis]), progress);
    Result latent{{}, meta::Layout::ChannelsFirst};
    stream(part, clip, collectingInto(latent), progress);
    return latent;
  });
}

} // namespace npuvae::runtime
