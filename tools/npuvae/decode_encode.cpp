#include "runtime/vae/vae.h"
#include "support/npy.h"
#include "support/safetensors.h"
#include "tools/common/clip_reader.h"
#include "tools/common/file_type.h"
#include "tools/common/log.h"
#include "tools/common/picture_reader.h"
#include "tools/common/tuning.h"
#include "tools/npuvae/decoding.h"
#include "tools/npuvae/output_files.h"

namespace npuvae::tool {
namespace {

runtime::Vae openVae(const VaeArguments &arguments, const meta::TuningDb &tuning) {
  const runtime::BackendKind backend = runtime::parseBackendKind(arguments.backend);
  return {arguments.model,
          {.decoder = {backend, arguments.threads, &tuning, logInfo},
           .family = arguments.family.value_or(""),
           .precision = arguments.precision.value_or(""),
           .scaling = givenScaling(arguments),
           .timestep = arguments.timestep.value_or(0),
           .warn = logWarning}};
}

runtime::LatentForm formOf(const VaeArguments &arguments) {
  return arguments.scaled || givenScaling(arguments) ? runtime::LatentForm::Scaled
                                                     : runtime::LatentForm::Own;
}

void logBackendOf(const runtime::Vae &vae, const VaeArguments &arguments) {
  const auto &[used, fallbackReason] = vae.latestBackend();
  logBackend(used, fallbackReason, runtime::parseBackendKind(arguments.backend));
}

ExitStatus decodeClip(runtime::Vae &vae, FloatArray latent, const VaeArguments &arguments,
                      PixelRange range) {
  const FrameRate rate = FrameRate::parse(arguments.fps);
  std::unique_ptr<ClipWriter> writer;
  const auto write = [&](const FloatArray &frames, const Shape &shape) {
    if (!writer) {
      logBackendOf(vae, arguments);
      OutputFiles outputs;
      for (const std::filesystem::path &path : clipPaths(arguments.output, shape))
        outputs.claim(path);
      writer = std::make_unique<ClipWriter>(arguments.output, ClipFormat{shape, range, rate});
    }
    writer->write(frames.values);
  };
  vae.decodeFrames(std::move(latent), formOf(arguments), write, logProgress("decoding"));
  return finishClip(*writer);
}

runtime::Vae::Result encodeFile(runtime::Vae &vae, const VaeArguments &arguments,
                                PixelRange range) {
  const std::filesystem::path path = arguments.input;
  const bool isClip = exists(path) ? is_regular_file(path) && hasExtension(path, ".npy") &&
                                         NpyFile(path).shape().size() == runtime::kClipRank
                                   : NumberedFiles::parse(path).has_value();
  if (!isClip)
    return vae.encode(readPicture(path, range), formOf(arguments), logProgress("encoding"));
  const ClipReader clip(path, range);
  return vae.encodeFrames({clip.shape(), std::bind_front(&ClipReader::read, &clip)},
                          formOf(arguments), logProgress("encoding"));
}

} // namespace

ExitStatus decode(const VaeArguments &arguments) {
  const std::string &output = arguments.output;
  const bool holdsOnlyClips = output == kStandardOutput || hasExtension(output, ".y4m");
  requireClipFileType(output);
  constexpr uintmax_t kMostLatentBytes = 1 << 30;
  if (const std::filesystem::path input = arguments.input;
      is_regular_file(input) && file_size(input) > kMostLatentBytes)
    throw Error("{} is far too large to be a latent; is it a checkpoint?", arguments.input);
  const meta::TuningDb tuning = openTuningDb({});
  runtime::Vae vae = openVae(arguments, tuning);
  const runtime::LatentForm form = formOf(arguments);
  const PixelRange range = rangeOf(arguments, vae.conventions(meta::VaePart::Decoder));
  if (output != kStandardOutput) {
    OutputFiles outputs;
    outputs.spareModel(arguments.model);
    outputs.claim(output);
  }
  FloatArray latent = readLatentFile(arguments.input, form == runtime::LatentForm::Scaled);
  if (holdsOnlyClips && latent.shape.size() != runtime::kClipRank)
    throw Error("Y4M is for a clip, whose latent has five axes, but {} has {}", arguments.input,
                latent.shape.size());
  if (latent.shape.size() == runtime::kClipRank)
    return decodeClip(vae, std::move(latent), arguments, range);
  const runtime::Vae::Result picture = vae.decode(std::move(latent), form, logProgress("decoding"));
  logBackendOf(vae, arguments);

  std::vector<std::filesystem::path> written;
  if (hasExtension(output, ".png"))
    written = writePngs(output, meta::Port::withShape("picture", picture.shape, picture.layout),
                        picture.values, range);
  else
    writeNpy(written.emplace_back(output), picture.shape, picture.values);
  for (const std::filesystem::path &path : written)
    logInfo("wrote " + path.string());
  return judgeFiniteness(picture.values, output);
}

ExitStatus encode(const VaeArguments &arguments) {
  const std::string &output = arguments.output;
  const bool isNpy = hasExtension(output, ".npy");
  if (!isNpy && !hasExtension(output, ".latent") && !hasExtension(output, ".safetensors"))
    throw Error("the output {} must end in .npy, .safetensors or .latent", output);
  const meta::TuningDb tuning = openTuningDb({});
  runtime::Vae vae = openVae(arguments, tuning);
  const PixelRange range = rangeOf(arguments, vae.conventions(meta::VaePart::Encoder));
  OutputFiles outputs;
  outputs.spareModel(arguments.model);
  outputs.claim(output);
  const runtime::Vae::Result latent = encodeFile(vae, arguments, range);
  logBackendOf(vae, arguments);

  if (isNpy)
    writeNpy(output, latent.shape, latent.values);
  else
    writeSafetensorsLatent(output, latent);
  logInfo(fmt::format("wrote {}, of the shape {}", output, fmt::join(latent.shape, "x")));
  return judgeFiniteness(latent.values, output);
}

} // namespace npuvae::tool
