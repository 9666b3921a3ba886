#pragma once

#include "compiler/import/checkpoint/clip_kernel.h"
#include "compiler/import/checkpoint/layer_builder.h"
#include "meta/bundle/vae_conventions.h"

#include <mlir/Dialect/Func/IR/FuncOps.h>

namespace npuvae::importer {

/// Frames in order, each an image with its channels last.
using Clip = std::vector<mlir::Value>;

/// The frames that one frame of a convolution's result is made from. Null stands for zeros.
using Window = std::vector<mlir::Value>;

/// How a convolution moves through time.
struct TimeForm {
  int64_t taps = 1;
  int64_t stride = 1;
  /// The frames of padding before a clip's start, and after its end.
  int64_t before = 0;
  int64_t after = 0;
  /// Otherwise the padding is zeros.
  bool repeatsEdges = false;
};

/// What a convolution finds outside a frame.
enum class Border : uint8_t { Zeros, Reflected, Repeated };

/// How it moves through a frame.
struct PlaneForm {
  int64_t stride = 1;
  /// The padding on the two sides of each axis. Both are half a kernel by default.
  std::optional<int64_t> before;
  std::optional<int64_t> after;
  Border border = Border::Zeros;
};

/// What follows a norm of each pixel's channels.
struct ChannelAffine {
  std::optional<Floats> scale;
  std::optional<Floats> shift;
};

struct NamedValue {
  std::string name;
  mlir::Value value;
};

/// Gives the function one more input.
mlir::Value addInput(mlir::func::FuncOp function, const std::string &name, const Shape &shape);

/// Spells the modules of a video VAE with layers on single frames, so that nothing after the import
/// knows about time. The frames of a layer share its name and its constants.
class ClipBuilder {
public:
  ClipBuilder(LayerBuilder &layers, mlir::func::FuncOp function, meta::ClipStep step)
      : layers_(layers), function_(function), step_(step) {}

  LayerBuilder &layers() { return layers_; }

  /// Whether the first frame that it is given is the first of all.
  bool startsClip() const { return step_ != meta::ClipStep::Later; }

  /// A port has its channels first. It is a clip, or else a picture with no axis for frames.
  Clip framesOfPort(const std::string &name, mlir::Value port);
  mlir::Value portOfFrames(const std::string &name, const Clip &clip, bool isClip);

  /// The weights of a Conv3d module, or without `frames` of a Conv2d.
  ClipKernel kernel(const std::string &module, int64_t inputs, std::optional<int64_t> frames,
                    int64_t side);

  /// In a step of a stream, the frames that windows share with the steps around it are state.
  std::vector<Window> windows(const std::string &name, const Clip &clip, const TimeForm &form);

  /// A frame for each window, as a sum of 2-D convolutions.
  Clip conv(const std::string &name, llvm::ArrayRef<Window> windows, const ClipKernel &kernel,
            const PlaneForm &form = {});
  /// For a kernel of one frame.
  Clip conv(const std::string &name, const Clip &clip, const ClipKernel &kernel,
            const PlaneForm &form = {});

  Clip rmsNorm(const std::string &name, const Clip &clip, float epsilon,
               const ChannelAffine &affine);
  Clip layerNorm(const std::string &name, const Clip &clip, float epsilon,
                 const ChannelAffine &affine);
  Clip silu(const std::string &name, const Clip &clip);
  Clip add(const std::string &name, const Clip &left, const Clip &right);

  /// Makes a square of pixels from each pixel, whose channels are [row][column][channel].
  Clip depthToSpace(const std::string &name, const Clip &clip, int64_t side);
  /// Between pictures and squares of their pixels, which are held as [channel][column][row].
  Clip toPatches(const std::string &name, const Clip &clip, int64_t side);
  Clip fromPatches(const std::string &name, const Clip &clip, int64_t side);

  /// The frames that the next step needs. Each has the name of its input there.
  const std::vector<NamedValue> &keptFrames() const { return keptFrames_; }

private:
  Clip norm(const std::string &name, const Clip &clip, float epsilon, bool isRms,
            const ChannelAffine &affine);

  LayerBuilder &layers_;
  mlir::func::FuncOp function_;
  meta::ClipStep step_;
  std::vector<NamedValue> keptFrames_;
  int64_t convolutions_ = 0;
};

Clip eachFrame(const Clip &clip, llvm::function_ref<Tensor(mlir::Value)> layer);

/// Takes a frame from each clip in turn, and ends with the last frame of the last. So the earlier
/// ones may lack their first frame.
Clip interleaved(llvm::ArrayRef<Clip> clips);

inline int64_t channelsOfClip(const Clip &clip) {
  return channelsOfImage(clip.front());
}

} // namespace npuvae::importer
