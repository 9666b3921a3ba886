#include "runtime/vae/vae.h"
#include "support/npy.h"
#include "support/safetensors.h"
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
           .warn = logWarning}};
}

runtime::LatentForm formOf(const VaeArguments &arguments) {
  return arguments.scaled || givenScaling(arguments) ? runtime::LatentForm::Scaled
                                                     : runtime::LatentForm::Own;
}

} // namespace

ExitStatus decode(const VaeArguments &arguments) {
  const std::string &output = arguments.output;
  if (!hasExtension(output, ".png") && !hasExtension(output, ".npy"))
    throw Error("the output {} must end in .png or .npy", output);
  constexpr uintmax_t kMostLatentBytes = 1 << 30;
  if (const std::filesystem::path input = arguments.input;
      is_regular_file(input) && file_size(input) > kMostLatentBytes)
    throw Error("{} is far too large to be a latent; is it a checkpoint?", arguments.input);
  const meta::TuningDb tuning = openTuningDb({});
  runtime::Vae vae = openVae(arguments, tuning);
  const runtime::LatentForm form = formOf(arguments);
  const PixelRange range = rangeOf(arguments, vae.conventions(meta::VaePart::Decoder));
  OutputFiles().claim(output);
  const runtime::Vae::Result picture =
      vae.decode(readLatentFile(arguments.input, form == runtime::LatentForm::Scaled), form,
                 logProgress("decoding"));
  logBackend(*vae.latestDecoder(), runtime::parseBackendKind(arguments.backend));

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
  const runtime::LatentForm form = formOf(arguments);
  const PixelRange range = rangeOf(arguments, vae.conventions(meta::VaePart::Encoder));
  OutputFiles outputs;
  outputs.spareModel(arguments.model);
  outputs.claim(output);
  const runtime::Vae::Result latent =
      vae.encode(readPicture(arguments.input, range), form, logProgress("encoding"));
  logBackend(*vae.latestDecoder(), runtime::parseBackendKind(arguments.backend));

  if (isNpy)
    writeNpy(output, latent.shape, latent.values);
  else
    writeSafetensorsLatent(output, latent);
  logInfo(fmt::format("wrote {}, of the shape {}", output, fmt::join(latent.shape, "x")));
  return judgeFiniteness(latent.values, output);
}

} // namespace npuvae::tool
