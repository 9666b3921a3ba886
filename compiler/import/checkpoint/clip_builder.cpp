#include "compiler/import/checkpoint/clip_builder.h"

#include "compiler/dialect/nn/ports.h"
#include "compiler/dialect/nn/transforms/passes.h"
#include "compiler/dialect/nn/video.h"
#include "support/limits.h"

namespace npuvae::importer {
namespace {

/// All but one of a frame's convolutions are followed by a sum.
constexpr int64_t kMaxConvolutions = limits::kNodes / 2;

/// Makes each constant of a kernel when it is first needed.
class TapConstants {
public:
  TapConstants(TensorBuilder build, const ClipKernel &kernel) : build_(build), kernel_(kernel) {}

  /// The weights for a frame that lies under `count` taps from `first`.
  mlir::Value weights(int64_t first, int64_t count) {
    mlir::Value &constant = weights_[{first, count}];
    if (!constant) {
      Tensor sum = tap(first);
      for (int64_t index = first + 1; index < first + count; ++index)
        sum = build_.add(sum, tap(index));
      constant = build_.uncheckedValue(sum);
    }
    return constant;
  }

  /// Only the last term of a sum has the bias.
  mlir::Value bias(bool isLast) {
    mlir::Value &constant = isLast ? bias_ : zeros_;
    if (!constant)
      constant =
          build_.uncheckedValue(isLast ? kernel_.bias : Floats::filled(kernel_.bias.shape(), 0));
    return constant;
  }

private:
  Floats tap(int64_t index) const {
    Shape plane = kernel_.weights.shape();
    plane.erase(plane.begin() + 2);
    return kernel_.weights.sliced(2, index, 1).reshaped(plane);
  }

  TensorBuilder build_;
  const ClipKernel &kernel_;
  std::map<std::pair<int64_t, int64_t>, mlir::Value> weights_;
  mlir::Value bias_;
  mlir::Value zeros_;
};

/// Gives a frame a border of its own pixels.
mlir::Value withBorder(TensorBuilder build, Tensor frame, Border border, int64_t before,
                       int64_t after) {
  for (const int64_t axis : {1, 2}) {
    const int64_t last = shapeOf(frame)[axis] - 1;
    if (border == Border::Reflected && std::max(before, after) > last)
      throw Error("it reflects the borders of its frames, and a side of {} is too short for that",
                  last + 1);
    frame = build.resample(frame, axis, before + last + 1 + after, [&](int64_t place) {
      place -= before;
      return border == Border::Reflected ? last - std::abs(last - std::abs(place))
                                         : std::clamp<int64_t>(place, 0, last);
    });
  }
  return std::get<mlir::Value>(frame);
}

} // namespace

mlir::Value addInput(mlir::func::FuncOp function, const std::string &name, const Shape &shape) {
  mlir::Builder builder(function.getContext());
  const mlir::StringAttr text = builder.getStringAttr(name);
  const unsigned index = function.getNumArguments();
  if (index >= limits::kPorts ||
      llvm::failed(function.insertArgument(index, nn::tensorType(builder.getContext(), shape),
                                           builder.getDictionaryAttr({{nn::kPortName, text}}),
                                           mlir::NameLoc::get(text))))
    throw Error("it would have more than {} inputs, which is the limit", limits::kPorts);
  return function.getArgument(index);
}

Clip eachFrame(const Clip &clip, llvm::function_ref<Tensor(mlir::Value)> layer) {
  Clip result;
  for (const mlir::Value frame : clip)
    result.push_back(std::get<mlir::Value>(layer(frame)));
  return result;
}

Clip interleaved(llvm::ArrayRef<Clip> clips) {
  Clip result;
  for (size_t left = clips.back().size(); left > 0; --left)
    for (const Clip &clip : clips)
      if (left <= clip.size())
        result.push_back(clip[clip.size() - left]);
  return result;
}

Clip ClipBuilder::framesOfPort(const std::string &name, mlir::Value port) {
  TensorBuilder build = layers_.node(name, "Transpose");
  const Shape shape = shapeOf(port);
  if (shape.size() != nn::kVideoRank)
    return {std::get<mlir::Value>(build.transpose(port, compiler::kToChannelsLast))};
  Clip clip;
  for (int64_t index = 0; index < shape[nn::kTimeAxis]; ++index) {
    const auto frame = std::get<mlir::Value>(build.gather(port, nn::kTimeAxis, index));
    frame.getDefiningOp()->setAttr(nn::kPicksFrames, mlir::UnitAttr::get(port.getContext()));
    // The transpose comes first, since a lone frame's gather would fold into a reshape, and its
    // mark would be lost.
    clip.push_back(std::get<mlir::Value>(build.reshape(build.transpose(frame, {0, 2, 3, 4, 1}),
                                                       {shape[0], shape[3], shape[4], shape[1]})));
  }
  return clip;
}

mlir::Value ClipBuilder::portOfFrames(const std::string &name, const Clip &clip, bool isClip) {
  TensorBuilder build = layers_.node(name, "Transpose");
  std::vector<Tensor> frames;
  for (const mlir::Value frame : clip) {
    const Tensor picture = build.transpose(frame, compiler::kToChannelsFirst);
    Shape shape = shapeOf(picture);
    shape.insert(shape.begin() + nn::kTimeAxis, 1);
    frames.push_back(isClip ? build.reshape(picture, shape) : picture);
  }
  return std::get<mlir::Value>(frames.size() == 1 ? frames.front()
                                                  : build.concat(frames, nn::kTimeAxis));
}

ClipKernel ClipBuilder::kernel(const std::string &module, int64_t inputs,
                               std::optional<int64_t> frames, int64_t side) {
  const int64_t outputs = layers_.tensors().shapeOf(module + ".weight", frames ? 5 : 4)[0];
  const Shape shape = {outputs, inputs, frames.value_or(1), side, side};
  return {layers_.take(module + ".weight", frames ? shape : Shape{outputs, inputs, side, side})
              .reshaped(shape),
          layers_.take(module + ".bias", {outputs})};
}

std::vector<Window> ClipBuilder::windows(const std::string &name, const Clip &clip,
                                         const TimeForm &form) {
  if (clip.empty())
    return {};
  const int64_t kept = form.taps - form.stride;
  const auto nameOfKept = [&](int64_t age) { return fmt::format("{}.past{}", name, age); };
  Window frames;
  if (startsClip())
    frames.assign(form.before, form.repeatsEdges ? clip.front() : mlir::Value());
  else
    for (int64_t age = kept; age > 0; --age)
      frames.push_back(addInput(function_, nameOfKept(age), shapeOf(clip.front())));
  llvm::append_range(frames, clip);
  frames.insert(frames.end(), form.after, form.repeatsEdges ? clip.back() : mlir::Value());

  // State starts as zeros, so padding of zeros need not be handed on.
  for (int64_t age = kept; age > 0 && step_ != meta::ClipStep::Whole; --age)
    if (const mlir::Value frame = frames[frames.size() - age])
      keptFrames_.push_back({nameOfKept(age), frame});

  std::vector<Window> result;
  for (int64_t first = 0; first + form.taps <= std::ssize(frames); first += form.stride)
    result.emplace_back(frames.begin() + first, frames.begin() + first + form.taps);
  return result;
}

Clip ClipBuilder::conv(const std::string &name, llvm::ArrayRef<Window> windows,
                       const ClipKernel &kernel, const PlaneForm &form) {
  TensorBuilder build = layers_.node(name, "Conv3d");
  TapConstants constants(build, kernel);
  const int64_t before = form.before.value_or(kernel.side() / 2);
  const int64_t after = form.after.value_or(kernel.side() / 2);
  const bool padsZeros = form.border == Border::Zeros;
  ops::Conv params{.strides = {form.stride, form.stride}, .pads = {{0, 0, 0, 0}}};
  if (padsZeros)
    params.pads = {before, before, after, after};
  llvm::DenseMap<mlir::Value, mlir::Value> bordered;
  const auto inputFor = [&](mlir::Value frame) {
    mlir::Value &input = bordered[frame];
    if (!input)
      input = padsZeros ? frame : withBorder(build, frame, form.border, before, after);
    return input;
  };
  Clip result;
  for (const Window &window : windows) {
    // Joining only some taps would need more constants than it saves products.
    const int64_t joined = llvm::all_equal(window) ? kernel.frames() : 1;
    mlir::Value sum;
    for (int64_t tap = 0; tap < kernel.frames(); tap += joined) {
      if (!window[tap])
        continue;
      if (++convolutions_ > kMaxConvolutions)
        throw Error("in one piece, this clip takes more than {} layers, which is the limit; give "
                    "fewer frames",
                    limits::kNodes);
      const mlir::Value input = inputFor(window[tap]);
      const auto term = std::get<mlir::Value>(
          layers_.conv(name, input, constants.weights(tap, joined),
                       constants.bias(tap + joined == kernel.frames()), params));
      if (kernel.onlyMoves)
        term.getDefiningOp()->setAttr(nn::kOnlyMoves, mlir::UnitAttr::get(term.getContext()));
      sum = sum ? std::get<mlir::Value>(build.add(sum, term)) : term;
    }
    result.push_back(sum);
  }
  return result;
}

Clip ClipBuilder::conv(const std::string &name, const Clip &clip, const ClipKernel &kernel,
                       const PlaneForm &form) {
  return conv(name, windows(name, clip, {}), kernel, form);
}

Clip ClipBuilder::norm(const std::string &name, const Clip &clip, float epsilon, bool isRms,
                       const ChannelAffine &affine) {
  TensorBuilder build = layers_.node(name, isRms ? "RMSNorm" : "LayerNorm");
  return eachFrame(clip, [&](mlir::Value frame) {
    Tensor image =
        build.create<nn::NormalizeOp>(shapeOf(frame), frame, llvm::APFloat(epsilon), isRms);
    if (affine.scale)
      image = build.mul(image, *affine.scale);
    return affine.shift ? build.add(image, *affine.shift) : image;
  });
}

Clip ClipBuilder::rmsNorm(const std::string &name, const Clip &clip, float epsilon,
                          const ChannelAffine &affine) {
  return norm(name, clip, epsilon, /*isRms=*/true, affine);
}

Clip ClipBuilder::layerNorm(const std::string &name, const Clip &clip, float epsilon,
                            const ChannelAffine &affine) {
  return norm(name, clip, epsilon, /*isRms=*/false, affine);
}

Clip ClipBuilder::silu(const std::string &name, const Clip &clip) {
  return eachFrame(clip, [&](mlir::Value frame) {
    return layers_.pointwise(name, frame, ops::PointwiseKind::Silu);
  });
}

Clip ClipBuilder::add(const std::string &name, const Clip &left, const Clip &right) {
  size_t index = 0;
  return eachFrame(left,
                   [&](mlir::Value frame) { return layers_.add(name, frame, right.at(index++)); });
}

Clip ClipBuilder::depthToSpace(const std::string &name, const Clip &clip, int64_t side) {
  TensorBuilder build = layers_.node(name, "DepthToSpace");
  return eachFrame(clip, [&](mlir::Value frame) {
    const Shape from = shapeOf(frame);
    return build.create<nn::DepthToSpaceOp>(
        {from[0], from[1] * side, from[2] * side, from[3] / (side * side)}, frame, side, side,
        /*channel_major=*/false);
  });
}

Clip ClipBuilder::toPatches(const std::string &name, const Clip &clip, int64_t side) {
  if (side == 1)
    return clip;
  const Shape from = shapeOf(clip.front());
  if (from[1] % side != 0 || from[2] % side != 0)
    throw Error("{0}x{1} pixels do not divide into patches of {2}x{2}; crop the picture", from[2],
                from[1], side);
  const int64_t height = from[1] / side, width = from[2] / side;
  TensorBuilder build = layers_.node(name, "Patchify");
  return eachFrame(clip, [&](mlir::Value frame) {
    const Tensor squares = build.reshape(frame, {from[0], height, side, width, side, from[3]});
    return build.reshape(build.transpose(squares, {0, 1, 3, 5, 4, 2}),
                         {from[0], height, width, from[3] * side * side});
  });
}

Clip ClipBuilder::fromPatches(const std::string &name, const Clip &clip, int64_t side) {
  if (side == 1)
    return clip;
  const Shape from = shapeOf(clip.front());
  const int64_t channels = from[3] / (side * side);
  TensorBuilder build = layers_.node(name, "Unpatchify");
  return eachFrame(clip, [&](mlir::Value frame) {
    const Tensor squares = build.reshape(frame, {from[0], from[1], from[2], channels, side, side});
    return build.reshape(build.transpose(squares, {0, 1, 5, 2, 4, 3}),
                         {from[0], from[1] * side, from[2] * side, channels});
  });
}

} // namespace npuvae::importer
