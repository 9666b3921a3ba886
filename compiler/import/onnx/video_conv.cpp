#include "compiler/import/onnx/video_conv.h"

#include "compiler/dialect/nn/video.h"
#include "support/limits.h"

namespace npuvae::importer {

Tensor convolveVideo(TensorBuilder &builder, Tensor video, const Floats &weights,
                     const Floats &bias, const ops::ConvAxis &time, ops::ConvGeometry inFrame) {
  using nn::kTimeAxis;
  const Shape from = shapeOf(video);
  const int64_t inputs = from[kTimeAxis], frames = time.outputs(inputs);
  if (frames == 0)
    throw Error("the kernel spans {} frames, but the padded input has {}", time.span(),
                time.padBefore + inputs + time.padAfter);
  if (from[1] != inFrame.depth())
    throw Error("the weights take {} channels, but the input has {}", inFrame.depth(), from[1]);
  if (frames > limits::kNodes / time.taps)
    throw Error("{} frames of {} taps each are more than the {} ops that a model may have", frames,
                time.taps, limits::kNodes);

  // Without the taps that meet only padding, a single frame costs the evaluator no more than an
  // image does.
  int64_t first = 0, taps = time.taps;
  for (; taps > 1 && time.inputOf(frames - 1, first) < 0; --taps)
    ++first;
  while (taps > 1 && time.inputOf(0, first + taps - 1) >= inputs)
    --taps;
  const int64_t before = std::max<int64_t>(0, -time.inputOf(0, first));
  Shape padded = from;
  padded[kTimeAxis] = before + std::max(inputs, time.inputOf(frames - 1, first + taps - 1) + 1);
  if (padded != from)
    video = builder.create<nn::PadOp>(padded, builder.value(video), Shape{0, 0, before, 0, 0});

  std::vector<int64_t> picked;
  for (int64_t frame = 0; frame < frames; ++frame)
    for (int64_t tap = first; tap < first + taps; ++tap)
      picked.push_back(before + time.inputOf(frame, tap));
  Tensor windows = builder.gather(video, kTimeAxis, picked);
  if (const auto *activation = std::get_if<mlir::Value>(&windows))
    activation->getDefiningOp()->setAttr(nn::kPicksFrames,
                                         mlir::UnitAttr::get(activation->getContext()));

  const int64_t batch = from[0], channels = from[1], height = from[3], width = from[4];
  windows = builder.reshape(windows, {batch, channels, frames, taps, height, width});
  windows = builder.reshape(builder.transpose(windows, {0, 2, 4, 5, 1, 3}),
                            {batch * frames, height, width, channels * taps});
  inFrame.groupDepth *= taps;
  const Floats kernel =
      weights.sliced(kTimeAxis, first, taps)
          .reshaped(compiler::permuted(inFrame.weightShape(), compiler::kToChannelsFirst));
  const Tensor images = builder.conv(windows, kernel, bias, inFrame);
  Shape to = shapeOf(images);
  to.front() = frames;
  to.insert(to.begin(), batch);
  return builder.transpose(builder.reshape(images, to), {0, 4, 1, 2, 3});
}

} // namespace npuvae::importer
