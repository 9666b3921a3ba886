#include "runtime/vae/clip_stream.h"

namespace npuvae::runtime {
namespace {

using meta::ClipStep;

/// Both clips have the same shape, but for the number of frames.
void copyFrames(const FloatArray &from, int64_t fromFirst, FloatArray &to, int64_t toFirst,
                int64_t count) {
  const int64_t pixels = from.shape[3] * from.shape[4];
  for (int64_t plane = 0; plane < from.shape[0] * from.shape[1]; ++plane)
    std::copy_n(from.values.begin() + (plane * from.shape[kFrameAxis] + fromFirst) * pixels,
                count * pixels,
                to.values.begin() + (plane * to.shape[kFrameAxis] + toFirst) * pixels);
}

meta::VideoConventions videoOf(const meta::VaeConventions &conventions) {
  return conventions.video.value_or(meta::VideoConventions());
}

FloatArray zeroClip(Shape shape, int64_t frames) {
  shape[kFrameAxis] = frames;
  return {shape, std::vector<float>(elementCount(shape))};
}

} // namespace

FrameSource FrameSource::of(const FloatArray &clip) {
  return {clip.shape, [&clip](int64_t first, int64_t count) {
            FloatArray frames = zeroClip(clip.shape, count);
            copyFrames(clip, first, frames, 0, count);
            return frames;
          }};
}

FrameSink collectingInto(FloatArray &clip) {
  return [&clip, taken = int64_t{0}](const FloatArray &frames, const Shape &clipShape) mutable {
    if (taken == 0)
      clip = zeroClip(clipShape, clipShape[kFrameAxis]);
    copyFrames(frames, 0, clip, taken, frames.shape[kFrameAxis]);
    taken += frames.shape[kFrameAxis];
  };
}

Shape shapeOfStep(Shape clip, const meta::VaeConventions &conventions, ClipStep step) {
  clip.front() = 1;
  clip[kFrameAxis] = videoOf(conventions).framesOfStep(step, conventions.isEncoder());
  return clip;
}

void streamClip(const FrameSource &source, const FrameSink &sink,
                const meta::VaeConventions &conventions,
                const std::function<Decoder(ClipStep)> &open, const Progress &progress) {
  const int64_t given = source.shape[kFrameAxis];
  const int64_t made = videoOf(conventions).framesMadeFrom(given, conventions.isEncoder());
  int64_t framesRead = 0, picturesDone = 0;
  const auto step = [&](Decoder &decoder) {
    const meta::Port &from = decoder.interface().inputs[0], &to = decoder.interface().outputs[0];
    const FloatArray input = source.read(framesRead, from.shape[kFrameAxis]);
    FloatArray output{to.shape, std::vector<float>(to.size())};
    // The work goes by the number of pictures.
    const int64_t pictures = std::max(from.shape[kFrameAxis], to.shape[kFrameAxis]);
    const NamedInput named{from.name, input.values};
    const NamedOutput wanted{to.name, output.values};
    decoder.decodeNamed({&named, 1}, {&wanted, 1},
                        partOf(progress, picturesDone, pictures, std::max(given, made)));
    framesRead += from.shape[kFrameAxis];
    picturesDone += pictures;
    Shape clipShape = to.shape;
    clipShape[kFrameAxis] = made;
    sink(std::move(output), clipShape);
  };

  std::optional<Decoder> first = open(ClipStep::First);
  step(*first);
  Decoder later = open(ClipStep::Later);
  first->handStateTo(later);
  first.reset();
  while (framesRead < given)
    step(later);
}

} // namespace npuvae::runtime
