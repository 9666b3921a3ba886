#include "compiler/import/checkpoint/checkpoint_shapes.h"

#include "compiler/dialect/nn/video.h"
#include "support/integer_math.h"
#include "support/limits.h"

namespace npuvae::importer {
namespace {

Shape shapeForSize(compiler::PictureSize size, const Architecture &architecture, bool isDecoder) {
  const auto [width, height] = size;
  const int64_t factor = isDecoder ? architecture.enlargement() : 1;
  if (width % factor != 0 || height % factor != 0)
    throw Error("it makes {0}x{0} pixels of each latent pixel, so it cannot make {1}x{2}; try "
                "{3}x{4}",
                factor, width, height, roundUp(width, factor), roundUp(height, factor));
  return {1, architecture.inputChannels(), height / factor, width / factor};
}

Shape givenShape(const std::vector<InputShape> &shapes, const Architecture &architecture,
                 bool isDecoder, meta::ClipStep step, std::string_view name) {
  // Whoever lists a later step's inputs in order lists its state too, which follows from the first.
  const bool listsState = step == meta::ClipStep::Later && !shapes.back().name;
  if ((shapes.size() > 1 && !listsState) || shapes.front().name.value_or(std::string(name)) != name)
    throw Error("it has only the input '{}'", name);

  const Shape &shape = shapes.front().shape;
  const bool isVideo = architecture.video().has_value();
  const int64_t channels = architecture.inputChannels();
  if ((shape.size() != 4 && !(shape.size() == nn::kVideoRank && isVideo)) || shape[1] != channels)
    throw Error("it takes a {} of batch x {} x {}height x width, not {}{}", name, channels,
                isVideo ? "frames x " : "", fmt::join(shape, "x"),
                shape.size() == 4 && shape[1] == 4 * channels && isDecoder && !isVideo
                    ? "; if those are FLUX.2's patches, give --scaled"
                    : "");
  return shape;
}

void checkFrames(int64_t frames, const meta::VideoConventions &video, bool isEncoder,
                 meta::ClipStep step) {
  if (step == meta::ClipStep::Whole) {
    if (const int64_t most = std::max(frames, video.framesMadeFrom(frames, isEncoder));
        most > limits::kPorts)
      throw Error("in one piece a clip has at most {} frames, and this one {}", limits::kPorts,
                  most);
  } else if (const int64_t own = video.framesOfStep(step, isEncoder); frames != own) {
    throw Error("the {} step takes {} frame(s), not {}", nameOf(step), own, frames);
  }
}

} // namespace

Shape inputShapeFor(const ShapeRequest &request, const Architecture &architecture,
                    meta::VaePart part, meta::ClipStep step, std::string_view name) {
  const bool isDecoder = part == meta::VaePart::Decoder;
  if (request.inputShapes.empty() && !request.pictureSize)
    throw Error("a checkpoint has no size of its own; give --size or --input-shape");
  Shape shape = request.inputShapes.empty()
                    ? shapeForSize(*request.pictureSize, architecture, isDecoder)
                    : givenShape(request.inputShapes, architecture, isDecoder, step, name);
  if (std::ranges::min(shape) < 1 || std::ranges::max(shape) > limits::kInputExtent)
    throw Error("the input's shape is {}, and an axis has 1 to {} elements", fmt::join(shape, "x"),
                limits::kInputExtent);
  checkExtents(shape);

  if (const std::optional<meta::VideoConventions> video = architecture.video()) {
    if (shape.size() == nn::kVideoRank)
      checkFrames(shape[nn::kTimeAxis], *video, !isDecoder, step);
    else if (step != meta::ClipStep::Whole)
      shape.insert(shape.begin() + nn::kTimeAxis, video->framesOfStep(step, !isDecoder));
  }
  if (request.pictureSize &&
      !std::ranges::equal(
          llvm::ArrayRef(shape).take_back(2),
          llvm::ArrayRef(shapeForSize(*request.pictureSize, architecture, isDecoder)).take_back(2)))
    throw Error("--size and --input-shape are of different pictures; give only one of them");
  return shape;
}

} // namespace npuvae::importer
