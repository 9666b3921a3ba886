#pragma once

#include "compiler/support/array.h"
#include "compiler/support/op_traits.h"
#include "compiler/support/pointwise.h"
#include "ops/conv_geometry.h"
#include "ops/index_runs.h"

#include <mlir/Bytecode/BytecodeOpInterface.h>
#include <mlir/IR/Builders.h>
#include <mlir/IR/BuiltinTypes.h>
#include <mlir/IR/OpDefinition.h>
#include <mlir/IR/OpImplementation.h>
#include <mlir/Interfaces/InferTypeOpInterface.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>

#include "compiler/dialect/nn/nn.dialect-decls.inc"

#define GET_OP_CLASSES
#include "compiler/dialect/nn/nn.op-decls.inc"

namespace npuvae::nn {

using compiler::Floats;

Shape shapeOf(mlir::Value value);
mlir::RankedTensorType tensorType(mlir::MLIRContext *context, llvm::ArrayRef<int64_t> shape);

/// The shape that NumPy would broadcast both to, if there is one.
std::optional<Shape> broadcastShape(llvm::ArrayRef<int64_t> left, llvm::ArrayRef<int64_t> right);

/// The shape of the product of two stacks of matrices, if they have one.
std::optional<Shape> matMulShape(llvm::ArrayRef<int64_t> left, llvm::ArrayRef<int64_t> right);

ops::ConvGeometry geometryOf(ConvOp conv);

/// Builds an nn.conv whose result has the shape that it computes.
ConvOp createConv(mlir::OpBuilder &builder, mlir::Location location, mlir::Value input,
                  mlir::Value weights, mlir::Value bias, const ops::ConvGeometry &geometry);

GatherOp createGather(mlir::OpBuilder &builder, mlir::Location location, mlir::Value input,
                      int64_t axis, const ops::IndexRuns &picked);

GatherPixelsOp createGatherPixels(mlir::OpBuilder &builder, mlir::Location location,
                                  mlir::Value image, const ops::IndexRuns &rows,
                                  const ops::IndexRuns &columns);

/// The permutation that keeps the axes' order, but puts last those that a mean shrinks to `means`.
Shape averagedAxesLast(const Shape &input, const Shape &means);

/// Gives the value itself if it has that shape.
mlir::Value createReshape(mlir::OpBuilder &builder, mlir::Location location, mlir::Value input,
                          const Shape &shape);

/// Larger constants become resources, which MLIR neither hashes nor copies.
constexpr int64_t kMaxInlineElements = 64;

/// Builds an nn.constant. A large array is shared with it, not copied.
mlir::Value createConstant(mlir::OpBuilder &builder, mlir::Location location, const Floats &values);

bool isConstant(mlir::Value value);

/// The elements of an nn.constant's result. They live as long as the context.
Floats constantValue(mlir::Value value);

/// The one number that this value holds everywhere, if it is such a constant.
std::optional<float> numberIn(mlir::Value value);

void emitRefusal(UnsupportedOp op);

/// Emits the reason of every nn.unsupported under `root`, and fails if there is one.
llvm::LogicalResult reportUnsupported(mlir::Operation *root);

} // namespace npuvae::nn
