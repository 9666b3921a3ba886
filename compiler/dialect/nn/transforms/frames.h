// A tensor that is held as one value for each frame, and what moves its elements between frames.
#pragma once

#include "compiler/dialect/nn/nn.h"
#include "compiler/dialect/nn/transforms/frame_split.h"

namespace npuvae::nn {

struct Frames {
  FrameSplit split;
  /// Its shape is the split's counts. A frame of zeros is null.
  compiler::Array<mlir::Value> values;

  /// Throws if the split has more frames than any op list has room for.
  static Frames generate(const FrameSplit &split,
                         llvm::function_ref<mlir::Value(int64_t frame)> make);

  mlir::Value operator[](int64_t frame) const { return values.data()[values.offsetOf(frame)]; }
};

/// Where one index of an axis comes from: an index of one of several tensors, or else zeros.
struct IndexSource {
  std::optional<size_t> tensor;
  int64_t index = 0;
};

/// Builds the ops that one node needs to make frames of other frames.
class FrameBuilder {
public:
  FrameBuilder(mlir::OpBuilder &builder, mlir::Location location)
      : builder_(builder), location_(location) {}

  Frames ofConstant(ConstantOp constant, const FrameSplit &split);

  /// Picks from tensors whose other axes are split alike. Whole frames cost no op.
  Frames assemble(llvm::ArrayRef<Frames> tensors, int64_t axis,
                  llvm::function_ref<IndexSource(int64_t)> sourceOf, const AxisSplit &split);

  /// The same elements in other frames.
  Frames resplit(Frames frames, const FrameSplit &split);

  /// With a value for each frame of zeros too.
  Frames withZeros(const Frames &frames);

private:
  /// A frame, and a place along the axis in it.
  using Pick = std::pair<mlir::Value, int64_t>;

  mlir::Value join(llvm::ArrayRef<Pick> picks, int64_t axis);
  mlir::Value gather(mlir::Value frame, int64_t axis, llvm::ArrayRef<int64_t> places);
  mlir::Value zerosLike(mlir::Value frame);

  mlir::OpBuilder &builder_;
  mlir::Location location_;
};

} // namespace npuvae::nn
