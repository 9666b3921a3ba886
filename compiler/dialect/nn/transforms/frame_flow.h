// How the frames of an op's operands correspond to those of its result.
#pragma once

#include "compiler/dialect/nn/nn.h"
#include "compiler/dialect/nn/transforms/frame_split.h"
#include "compiler/dialect/nn/video.h"

namespace npuvae::nn {

/// Whether the op picks, joins or pads the elements of its operands along some axes.
inline bool resizesAxes(mlir::Operation *op) {
  return llvm::isa<SliceOp, GatherOp, ConcatOp, PadOp>(op);
}

/// The axis of the result that an operand's axis becomes, if the op treats each of its indices on
/// its own. Not for a reshape.
std::optional<int64_t> carriedAxis(mlir::OpOperand &operand, int64_t axis);

/// The frames of an operand from which each frame of the result is made. Axes that are not carried
/// have none.
FrameSplit splitOfOperand(mlir::OpOperand &operand, const FrameSplit &result);

/// Whether each index of an axis that the op resizes is a frame, given how its operand or its
/// result splits that axis.
bool resizesTime(mlir::Operation *op, int64_t axis, const AxisSplit &known);

using FrameDemands = llvm::DenseMap<mlir::Value, FrameSplit>;

/// For each tensor whose elements reach a convolution over time, the frames that the first such
/// convolution takes. A shortcut that shuffles frames skips convolutions, so it comes later.
/// Any other input of five axes, such as an encoder's noise, has its frames where ONNX does.
FrameDemands findFrameDemands(mlir::Block &body);

} // namespace npuvae::nn
