#include "tools/npuvae/decoding.h"

#include "support/error_context.h"
#include "support/files.h"
#include "support/finite.h"
#include "support/npy.h"
#include "support/piped_input.h"
#include "support/safetensors.h"
#include "tools/common/file_type.h"
#include "tools/common/log.h"
#include "tools/common/tuning.h"

#include <fmt/ranges.h>

#include <cmath>

namespace npuvae::tool {

runtime::Decoder openDecoder(const DecodeArguments &arguments) {
  const runtime::BackendKind asked = runtime::parseBackendKind(arguments.backend);
  const meta::TuningDb tuning = openTuningDb(arguments.tuningDb);
  runtime::Decoder decoder(arguments.bundle,
                           {asked, arguments.threads, &tuning, logInfo, /*isStream=*/true});
  logTuningUses(tuning);
  logBackend(decoder.backend(), decoder.fallbackReason(), asked);
  logDebug(fmt::format("{} decodes {}", arguments.bundle, describeShapes(decoder.interface())));
  return decoder;
}

void logBackend(runtime::BackendKind used, const std::string &fallbackReason,
                runtime::BackendKind asked) {
  if (!fallbackReason.empty())
    logWarning("the NPU is not used: " + fallbackReason);
  logInfo(fmt::format("using the {} back end{}", nameOf(used),
                      asked == used ? "" : ", chosen by auto"));
}

std::optional<meta::LatentScaling> givenScaling(const PictureArguments &arguments) {
  if (!arguments.latentScale && !arguments.latentShift)
    return std::nullopt;
  if (!arguments.latentScale && (arguments.scaled || arguments.family))
    throw Error("--latent-shift replaces the model's whole scaling, so give --latent-scale too");
  meta::LatentScaling scaling{
      "", {arguments.latentScale.value_or(1)}, {arguments.latentShift.value_or(0)}};
  scaling.validate();
  return scaling;
}

PixelRange rangeOf(const PictureArguments &arguments, const meta::VaeConventions &conventions) {
  return PixelRange::parse(arguments.range.value_or(conventions.range.value_or("-1..1")));
}

FloatArray readLatentFile(const std::filesystem::path &path, bool isScaled) {
  const Bytes bytes = readFileOrPipe(path);
  const std::string_view file = asText(bytes);
  return within(path.string(), [&] {
    // A pipe has no extension to go by.
    if (!hasExtension(path, ".latent") && !hasExtension(path, ".safetensors") &&
        !isSafetensors(file))
      return parseNpy(file);
    SafetensorsLatent latent = parseSafetensors(file);
    if (latent.isEarlyComfyUi && !isScaled)
      logWarning(path.string() + " has no format version; to read it as ComfyUI would, give "
                                 "--latent-scale 0.18215");
    return std::move(latent.array);
  });
}

ExitStatus judgeNonFinite(int64_t count, int64_t total, std::string_view file) {
  if (count == 0)
    return ExitStatus::Fine;
  logError(fmt::format("{} of the {} values for {} are NaN or infinite; the input may be far too "
                       "large for the model",
                       count, total, file));
  return ExitStatus::Differs;
}

ExitStatus judgeFiniteness(std::span<const float> values, std::string_view file) {
  return judgeNonFinite(countNonFinite(values), std::ssize(values), file);
}

ExitStatus finishClip(ClipWriter &clip) {
  clip.finish();
  return judgeNonFinite(clip.nonFiniteCount(), elementCount(clip.shape()), clip.path().string());
}

DecodeBuffers::DecodeBuffers(const meta::ModelInterface &interface,
                             const std::vector<FloatArray> &inputs)
    : interface_(interface), inputValues_(interface.inputs.size()),
      outputValues_(interface.outputs.size()) {
  const auto inTypeOf = [](const meta::Port &port, const std::vector<float> &values) {
    return port.elementType == meta::ElementType::Uint8
               ? Values(std::vector<uint8_t>(values.begin(), values.end()))
               : Values(values);
  };
  for (const size_t index : interface.passedInputs()) {
    const meta::Port &port = interface_.inputs[index];
    inputValues_[index] = inTypeOf(port, inputs[index].values);
    std::visit([&](const auto &values) { inputs_.push_back({port.name, std::span(values)}); },
               inputValues_[index]);
  }
  for (const size_t index : interface.passedOutputs()) {
    const meta::Port &port = interface_.outputs[index];
    outputValues_[index] = inTypeOf(port, std::vector<float>(port.size()));
    std::visit([&](auto &values) { outputs_.push_back({port.name, std::span(values)}); },
               outputValues_[index]);
  }
}

std::vector<float> DecodeBuffers::outputAsFloats(size_t index) const {
  return std::visit(
      [](const auto &values) { return std::vector<float>(values.begin(), values.end()); },
      output(index));
}

std::string describeShapes(const meta::ModelInterface &interface) {
  const auto describe = [](const std::vector<meta::Port> &ports,
                           const std::vector<size_t> &passed) {
    std::string text;
    for (const size_t index : passed)
      text += fmt::format("{}{}", text.empty() ? "" : ", ", fmt::join(ports[index].shape, "x"));
    return text;
  };
  return describe(interface.inputs, interface.passedInputs()) + " -> " +
         describe(interface.outputs, interface.passedOutputs());
}

} // namespace npuvae::tool
