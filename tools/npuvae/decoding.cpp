#include "tools/npuvae/decoding.h"

#include "support/error_context.h"
#include "support/files.h"
#include "support/foreign_files.h"
#include "support/npy.h"
#include "support/piped_input.h"
#include "support/safetensors.h"
#include "tools/common/file_type.h"
#include "tools/common/log.h"
#include "tools/common/tuning.h"
#include "tools/npuvae/port_arguments.h"

#include <fmt/ranges.h>

#include <cmath>
#include <random>

namespace npuvae::tool {
namespace {

/// A file may hold this much besides its latent.
constexpr uintmax_t kOtherBytes = 1 << 29;

std::optional<meta::LatentScaling> scalingToUndo(const PictureArguments &arguments,
                                                 meta::VaeConventions conventions) {
  if (arguments.family)
    conventions.narrowTo(*arguments.family);
  if (arguments.scaled && conventions.isEncoder())
    throw Error("--scaled is for a decoder's input; for an encoder's output, use `npuvae encode`");
  const std::optional<meta::LatentScaling> given = givenScaling(arguments);
  return given || !arguments.scaled ? given : conventions.onlyScaling();
}

FloatArray readUint8File(const std::filesystem::path &path) {
  const Bytes bytes = readFileOrPipe(path);
  refuseLfsPointer(path, asText(bytes));
  return within(path.string(), [&] { return parseUint8Npy(asText(bytes)); });
}

std::vector<float> readLatent(const std::filesystem::path &path, const meta::Port &port,
                              const std::optional<meta::LatentScaling> &scaling) {
  const bool isUint8 = port.elementType == meta::ElementType::Uint8;
  if (isUint8 && scaling && scaling != meta::LatentScaling())
    throw Error("the input '{}' holds uint8, so it cannot be scaled or shifted", port.name);
  if (is_regular_file(path) &&
      file_size(path) > kOtherBytes + sizeof(double) * elementCount(port.shape))
    throw Error("{} is far too large to be a latent of the shape ({}); is it a checkpoint?",
                path.string(), fmt::join(port.shape, "x"));
  FloatArray latent = isUint8 ? readUint8File(path) : readLatentFile(path, scaling.has_value());
  FloatArray batched{latent.shape, std::move(latent.values)};
  if (batched.shape.size() + 1 == port.shape.size())
    batched.shape.insert(batched.shape.begin(), 1);
  if (scaling)
    batched = within(path.string(), [&] { return scaling->toOwn(batched); });
  if (batched.shape != port.shape)
    throw Error("{} has the shape ({}), but the bundle takes ({}){}; for "
                "another size, compile the model with --size or --input-shape",
                path.string(), fmt::join(latent.shape, "x"), fmt::join(port.shape, "x"),
                port.layout == meta::Layout::Other          ? ""
                : port.layout == meta::Layout::ChannelsLast ? ", with the channels last"
                                                            : ", with the channels first");
  return std::move(batched.values);
}

void fillWithNoise(std::vector<float> &values, meta::ElementType type, std::mt19937 &engine) {
  std::normal_distribution<float> normal;
  std::ranges::generate(values, [&] {
    return type == meta::ElementType::Uint8 ? static_cast<float>(engine() % 256) : normal(engine);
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

} // namespace

runtime::Decoder openDecoder(const DecodeArguments &arguments) {
  const runtime::BackendKind asked = runtime::parseBackendKind(arguments.backend);
  const meta::TuningDb tuning = openTuningDb(arguments.tuningDb);
  runtime::Decoder decoder(arguments.bundle, {asked, arguments.threads, &tuning, logInfo});
  logTuningUses(tuning);
  logBackend(decoder, asked);
  logDebug(fmt::format("{} decodes {}", arguments.bundle, describeShapes(decoder.interface())));
  return decoder;
}

void logBackend(const runtime::Decoder &decoder, runtime::BackendKind asked) {
  if (!decoder.fallbackReason().empty())
    logWarning("the NPU is not used: " + decoder.fallbackReason());
  logInfo(fmt::format("using the {} back end{}", nameOf(decoder.backend()),
                      asked == decoder.backend() ? "" : ", chosen by auto"));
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
  refuseLfsPointer(path, file);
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

std::vector<compiler::FloatTensor> readInputs(const meta::ModelInterface &interface,
                                              const meta::VaeConventions &conventions,
                                              const std::vector<std::string> &files,
                                              const PictureArguments &arguments,
                                              IfAbsent ifAbsent) {
  const std::optional<meta::LatentScaling> scaling = scalingToUndo(arguments, conventions);
  const PortFiles matched = matchInputFiles(interface, files);
  std::vector<compiler::FloatTensor> inputs;
  inputs.reserve(interface.inputs.size());
  for (const meta::Port &port : interface.inputs) {
    inputs.push_back({port.shape, std::vector<float>(port.size())});
    if (port.noiseSeed)
      meta::NoiseSource(*port.noiseSeed).fill(inputs.back().values);
  }
  const std::vector<size_t> passed = interface.passedInputs();
  std::mt19937 engine(0);
  for (const size_t index : passed) {
    const meta::Port &port = interface.inputs[index];
    if (matched.contains(index)) {
      const bool isLatent = index == passed.front();
      inputs[index].values = readLatent(matched.at(index), port, isLatent ? scaling : std::nullopt);
      if (isLatent && !scaling && conventions.looksScaled(inputs[index].values))
        logWarning(meta::kLooksScaled);
    } else if (ifAbsent == IfAbsent::Refuse) {
      throw Error("the input '{}' is missing; give it as --input NAME=FILE", port.name);
    } else {
      logInfo(interface.isSimple()
                  ? "no --input, so the latent is seeded normal noise"
                  : fmt::format("no --input for '{}', so it is seeded noise", port.name));
      fillWithNoise(inputs[index].values, port.elementType, engine);
    }
  }
  return inputs;
}

ExitStatus judgeFiniteness(std::span<const float> values, std::string_view file) {
  return judgeNonFinite(std::ranges::count_if(values, [](float x) { return !std::isfinite(x); }),
                        std::ssize(values), file);
}

ExitStatus finishClip(ClipWriter &clip) {
  clip.finish();
  return judgeNonFinite(clip.nonFiniteCount(), elementCount(clip.shape()), clip.path().string());
}

DecodeBuffers::DecodeBuffers(const meta::ModelInterface &interface,
                             const std::vector<compiler::FloatTensor> &inputs)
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
