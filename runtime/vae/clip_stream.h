// A causal VAE takes a clip in steps, so that its memory does not grow with the length.
#pragma once

#include "runtime/decoder.h"

namespace npuvae::runtime {

/// Clips are [batch, channels, frames, height, width].
constexpr size_t kClipRank = 5;
constexpr size_t kFrameAxis = 2;

/// A clip that is read a few frames at a time.
struct FrameSource {
  Shape shape;
  /// Gives them in the clip's shape, but for their number.
  std::function<FloatArray(int64_t first, int64_t count)> read;

  /// The clip must outlive the result.
  static FrameSource of(const FloatArray &clip);
};

/// Takes the next frames of a clip that has the given shape.
using FrameSink = std::function<void(FloatArray frames, const Shape &clipShape)>;

/// Joins what it takes in `clip`, which must outlive it.
FrameSink collectingInto(FloatArray &clip);

/// The shape of the frames that a step takes of one clip of a batch.
Shape shapeOfStep(Shape clip, const meta::VaeConventions &conventions, meta::ClipStep step);

/// Runs one clip through the decoders of both steps, which are closed again afterwards.
void streamClip(const FrameSource &source, const FrameSink &sink,
                const meta::VaeConventions &conventions,
                const std::function<Decoder(meta::ClipStep)> &open, const Progress &progress);

} // namespace npuvae::runtime
