#include "tools/npuvae/decoding.h"

#include "support/error_context.h"
#include "support/files.h"
#include "support/foreign_files.h"
#include "support/npy.h"
#include "support/safetensors.h"
#include "tools/common/file_type.h"
#include "tools/common/log.h"
#include "tools/common/tuning.h"

#include <fmt/ranges.h>

#include <cmath>

namespace npuvae::tool {
namespace {

FloatArray readLatentFile(const std::filesystem::path &path, bool isScaled) {
  const Bytes bytes = readFile(path);
  const std::string_view file = asText(bytes);
  refuseLfsPointer(path, file);
  return within(path.string(), [&] {
    if (!hasExtension(path, ".latent") && !hasExtension(path, ".safetensors"))
      return parseNpy(file);
    SafetensorsLatent latent = parseSafetensors(file);
    if (latent.isEarlyComfyUi && !isScaled)
      logWarning(path.string() + " has no format version; to read it as ComfyUI would, give "
                                 "--latent-scale 0.18215");
    return std::move(latent.array);
  });
}

} // namespace

runtime::Decoder openDecoder(const DecodeArguments &arguments) {
  const runtime::BackendKind asked = runtime::parseBackendKind(arguments.backend);
  const meta::TuningDb tuning = openTuningDb(arguments.tuningDb);
  runtime::Decoder decoder(arguments.bundle, {asked, arguments.threads, &tuning, logInfo});
  logTuningUses(tuning);
  if (!decoder.fallbackReason().empty())
    logWarning("the NPU is not used: " + decoder.fallbackReason());
  logInfo(fmt::format("using the {} back end{}", nameOf(decoder.backend()),
                      asked == decoder.backend() ? "" : ", chosen by auto"));
  logDebug(fmt::format("{} decodes {} to {}", arguments.bundle,
                       fmt::join(decoder.input().shape, "x"),
                       fmt::join(decoder.output().shape, "x")));
  return decoder;
}

std::vector<float> readLatent(const std::filesystem::path &path, const meta::Port &port,
                              const PictureArguments &arguments) {
  const float scale = arguments.latentScale.value_or(1);
  if (!std::isnormal(scale) || !std::isfinite(arguments.latentShift))
    throw Error("--latent-scale and --latent-shift must be finite, and the scale not 0");
  constexpr uintmax_t kOtherBytes = 1 << 29;
  if (is_regular_file(path) &&
      file_size(path) > kOtherBytes + sizeof(double) * elementCount(port.shape))
    throw Error("{} is far too large to be a latent of the shape ({}); is it a checkpoint?",
                path.string(), fmt::join(port.shape, "x"));
  FloatArray latent = readLatentFile(path, arguments.latentScale.has_value());
  Shape batched = latent.shape;
  if (batched.size() + 1 == port.shape.size())
    batched.insert(batched.begin(), 1);
  if (batched != port.shape)
    throw Error("{} has the shape ({}), but the bundle takes ({}), with the channels {}; for "
                "another size, compile the model with --size or --input-shape",
                path.string(), fmt::join(latent.shape, "x"), fmt::join(port.shape, "x"),
                port.channelsLast ? "last" : "first");
  for (float &value : latent.values)
    value = value / scale + arguments.latentShift;
  return std::move(latent.values);
}

} // namespace npuvae::tool
