#include "tools/npuvae/input_steps.h"

#include "support/error_context.h"
#include "support/piped_input.h"
#include "tools/common/file_type.h"
#include "tools/common/log.h"
#include "tools/npuvae/decoding.h"
#include "tools/npuvae/port_arguments.h"

#include <fmt/ranges.h>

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
  return within(path.string(), [&] { return parseUint8Npy(asText(bytes)); });
}

FloatArray readArray(const std::filesystem::path &path, const meta::Port &port, bool isScaled) {
  if (is_regular_file(path) &&
      file_size(path) > kOtherBytes + sizeof(double) * elementCount(port.shape))
    throw Error("{} is far too large to be a latent of the shape ({}); is it a checkpoint?",
                path.string(), fmt::join(port.shape, "x"));
  return port.elementType == meta::ElementType::Uint8 ? readUint8File(path)
                                                      : readLatentFile(path, isScaled);
}

/// A clip of one frame becomes an image, if the port takes one.
FloatArray asTakenBy(const meta::Port &port, FloatArray clip) {
  if (port.shape.size() == 5 || clip.shape[2] != 1)
    return clip;
  clip.shape.erase(clip.shape.begin() + 2);
  if (port.layout != meta::Layout::ChannelsLast)
    return clip;
  const meta::Port planes = meta::Port::withShape("", clip.shape, meta::Layout::ChannelsFirst);
  return {planes.storedShape, planes.toStoredOrder(clip.values)};
}

std::vector<float> fitToPort(FloatArray latent, const std::filesystem::path &path,
                             const meta::Port &port,
                             const std::optional<meta::LatentScaling> &scaling) {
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

bool namesPictures(const std::filesystem::path &path) {
  return hasExtension(path, ".png") || hasExtension(path, ".jpg") || hasExtension(path, ".jpeg");
}

int64_t framesOf(const meta::Port &port) {
  return port.shape.size() == 5 ? port.shape[2] : 1;
}

/// Whether a file of this shape is a clip with more frames than the port takes.
bool outlastsPort(const Shape &shape, const meta::Port &port) {
  const bool hasFrames = shape.size() == 5 || (shape.size() == 4 && port.shape.size() == 5);
  return clipShapeOf(port) && hasFrames && shape.rbegin()[2] > framesOf(port);
}

} // namespace

std::optional<Shape> clipShapeOf(const meta::Port &port) {
  Shape shape = port.shape;
  if (shape.size() == 4 && port.layout == meta::Layout::ChannelsFirst)
    shape.insert(shape.begin() + 2, 1);
  return shape.size() == 5 ? std::optional(shape) : std::nullopt;
}

InputSteps::InputSteps(const meta::ModelInterface &interface,
                       const meta::VaeConventions &conventions,
                       const std::vector<std::string> &files, const PictureArguments &arguments,
                       IfAbsent ifAbsent)
    : interface_(interface) {
  const std::optional<meta::LatentScaling> scaling = scalingToUndo(arguments, conventions);
  const PortFiles matched = matchInputFiles(interface, files);
  for (const meta::Port &port : interface.inputs)
    fixed_.push_back({port.shape});
  const std::vector<size_t> passed = interface.passedInputs();
  std::mt19937 engine(0);
  for (const size_t index : passed) {
    const meta::Port &port = interface.inputs[index];
    if (matched.contains(index)) {
      const bool isLatent = index == passed.front();
      open(index, matched.at(index), rangeOf(arguments, conventions).of(port),
           isLatent ? scaling : std::nullopt);
    } else if (ifAbsent == IfAbsent::Refuse) {
      throw Error("the input '{}' is missing; give it as --input NAME=FILE", port.name);
    } else {
      logInfo(interface.isSimple()
                  ? "no --input, so the latent is seeded normal noise"
                  : fmt::format("no --input for '{}', so it is seeded noise", port.name));
      fixed_[index].values.resize(port.size());
      fillWithNoise(fixed_[index].values, port.elementType, engine);
    }
  }
  if (const size_t latent = passed.front();
      matched.contains(latent) && !scaling && conventions.looksScaled(read(0)[latent].values))
    logWarning(meta::kLooksScaled);
}

void InputSteps::open(size_t input, const std::string &file, PixelRange range,
                      const std::optional<meta::LatentScaling> &scaling) {
  const meta::Port &port = interface_.inputs[input];
  const bool isUint8 = port.elementType == meta::ElementType::Uint8;
  if (isUint8 && scaling && scaling != meta::LatentScaling())
    throw Error("the input '{}' holds uint8, so it cannot be scaled or shifted", port.name);
  const bool mayStream = !interface_.state.empty();

  FloatArray values;
  if (namesPictures(file)) {
    ClipReader pictures(file, range);
    if (mayStream && outlastsPort(pictures.shape(), port))
      return addClip(input, {std::move(pictures), file, scaling});
    values = asTakenBy(port, pictures.read(0, pictures.frames()));
  } else {
    if (mayStream && hasExtension(file, ".npy") && std::filesystem::is_regular_file(file))
      if (NpyFile array(file, isUint8); outlastsPort(array.shape(), port))
        return addClip(input, {ClipReader(std::move(array)), file, scaling});
    values = readArray(file, port, scaling.has_value());
    if (mayStream && outlastsPort(values.shape, port))
      return addClip(input, {ClipReader(std::move(values)), file, scaling});
  }
  fixed_[input].values = fitToPort(std::move(values), file, port, scaling);
}

void InputSteps::addClip(size_t input, Clip clip) {
  const int64_t frames = clip.frames.frames(), each = framesOf(interface_.inputs[input]);
  if (frames % each != 0)
    throw Error("{} has {} frames, and the bundle takes {} at a time; give it a multiple of that",
                clip.file, frames, each);
  if (!clips_.empty() && frames / each != count_)
    throw Error("{} lasts for {} decodes, but {} for {}", clip.file, frames / each,
                clips_.begin()->second.file, count_);
  count_ = frames / each;
  clips_.emplace(input, std::move(clip));
}

std::vector<FloatArray> InputSteps::read(int64_t step) const {
  std::vector<FloatArray> inputs = fixed_;
  for (const auto &[input, clip] : clips_) {
    const meta::Port &port = interface_.inputs[input];
    const int64_t each = clip.frames.frames() / count_;
    inputs[input].values = fitToPort(asTakenBy(port, clip.frames.read(step * each, each)),
                                     clip.file, port, clip.scaling);
  }
  return inputs;
}

std::vector<FloatArray> readInputs(const meta::ModelInterface &interface,
                                   const meta::VaeConventions &conventions,
                                   const std::vector<std::string> &files,
                                   const PictureArguments &arguments, IfAbsent ifAbsent) {
  const InputSteps steps(interface, conventions, files, arguments, ifAbsent);
  if (steps.count() > 1)
    logInfo(fmt::format("only the first of the clip's {} decodes is judged", steps.count()));
  std::vector<FloatArray> inputs = steps.read(0);
  for (size_t index = 0; index < inputs.size(); ++index) {
    const meta::Port &port = interface.inputs[index];
    inputs[index].values.resize(port.size());
    if (port.noiseSeed)
      meta::NoiseSource(*port.noiseSeed).fill(inputs[index].values);
  }
  return inputs;
}

} // namespace npuvae::tool
