#include "tools/npuvae/decoding.h"

#include "support/error_context.h"
#include "support/files.h"
#include "support/foreign_files.h"
#include "support/npy.h"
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

FloatArray readLatentFile(const std::filesystem::path &path, bool isUint8, bool isScaled) {
  const Bytes bytes = readFile(path);
  const std::string_view file = asText(bytes);
  refuseLfsPointer(path, file);
  return within(path.string(), [&] {
    if (isUint8)
      return parseUint8Npy(file);
    if (!hasExtension(path, ".latent") && !hasExtension(path, ".safetensors"))
      return parseNpy(file);
    SafetensorsLatent latent = parseSafetensors(file);
    if (latent.isEarlyComfyUi && !isScaled)
      logWarning(path.string() + " has no format version; to read it as ComfyUI would, give "
                                 "--latent-scale 0.18215");
    return std::move(latent.array);
  });
}

std::vector<float> readLatent(const std::filesystem::path &path, const meta::Port &port,
                              const PictureArguments &arguments) {
  const float scale = arguments.latentScale.value_or(1);
  if (!std::isnormal(scale) || !std::isfinite(arguments.latentShift))
    throw Error("--latent-scale and --latent-shift must be finite, and the scale not 0");
  const bool isUint8 = port.elementType == meta::ElementType::Uint8;
  if (isUint8 && (scale != 1 || arguments.latentShift != 0))
    throw Error("the input '{}' holds uint8, so it cannot be scaled or shifted", port.name);
  constexpr uintmax_t kOtherBytes = 1 << 29;
  if (is_regular_file(path) &&
      file_size(path) > kOtherBytes + sizeof(double) * elementCount(port.shape))
    throw Error("{} is far too large to be a latent of the shape ({}); is it a checkpoint?",
                path.string(), fmt::join(port.shape, "x"));
  FloatArray latent = readLatentFile(path, isUint8, arguments.latentScale.has_value());
  Shape batched = latent.shape;
  if (batched.size() + 1 == port.shape.size())
    batched.insert(batched.begin(), 1);
  if (batched != port.shape)
    throw Error("{} has the shape ({}), but the bundle takes ({}){}; for "
                "another size, compile the model with --size or --input-shape",
                path.string(), fmt::join(latent.shape, "x"), fmt::join(port.shape, "x"),
                port.layout == meta::Layout::Other          ? ""
                : port.layout == meta::Layout::ChannelsLast ? ", with the channels last"
                                                            : ", with the channels first");
  for (float &value : latent.values)
    value = value / scale + arguments.latentShift;
  return std::move(latent.values);
}

void fillWithNoise(std::vector<float> &values, meta::ElementType type, std::mt19937 &engine) {
  std::normal_distribution<float> normal;
  std::ranges::generate(values, [&] {
    return type == meta::ElementType::Uint8 ? static_cast<float>(engine() % 256) : normal(engine);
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
  logDebug(fmt::format("{} decodes {}", arguments.bundle, describeShapes(decoder.interface())));
  return decoder;
}

std::vector<compiler::FloatTensor> readInputs(const meta::ModelInterface &interface,
                                              const std::vector<std::string> &files,
                                              const PictureArguments &arguments,
                                              IfAbsent ifAbsent) {
  const PortFiles matched = matchInputFiles(interface, files);
  std::vector<compiler::FloatTensor> inputs;
  inputs.reserve(interface.inputs.size());
  for (const meta::Port &port : interface.inputs)
    inputs.push_back({port.shape, std::vector<float>(port.size())});
  const std::vector<size_t> passed = interface.passedInputs();
  std::mt19937 engine(0);
  for (const size_t index : passed) {
    const meta::Port &port = interface.inputs[index];
    if (matched.contains(index)) {
      inputs[index].values = readLatent(matched.at(index), port,
                                        index == passed.front() ? arguments : PictureArguments());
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
