#include "compiler/conversion/nn_to_dd/passes.h"
#include "compiler/dialect/dd/dd.h"
#include "compiler/dialect/nn/nn.h"
#include "compiler/dialect/nn/transforms/passes.h"
#include "compiler/dialect/nn/transforms/patterns.h"
#include "compiler/dialect/nn/transforms/rebuild.h"
#include "compiler/support/diagnostics.h"
#include "compiler/support/stored_bytes.h"
#include "ops/bfp16.h"
#include "support/bf16.h"
#include "support/integer_math.h"

#include <llvm/ADT/TypeSwitch.h>

#include <map>

namespace npuvae::nn {

#define GEN_PASS_DEF_LOWERTODDPASS
#include "compiler/conversion/nn_to_dd/passes.pass-decls.inc"

namespace {

using ops::DType;
using ops::TensorType;

/// The op list pads BFP16 activations with zero channels to a multiple of this.
constexpr int64_t kBlockedChannelMultiple = 16;

/// The format in which an op reads this operand, before any padding.
TensorType formatReadBy(mlir::OpOperand &use) {
  DType dtype = use.getOwner()->hasTrait<compiler::Multiplies>() ? DType::Bfp16 : DType::Bf16;
  auto product = llvm::dyn_cast<MatMulOp>(use.getOwner());
  if (product && use.getOperandNumber() == 1 && !product.getTransposeRhs())
    dtype = DType::Bfp16Transposed;
  mlir::Operation *producer = use.get().getDefiningOp();
  const bool isSplit = dtype == DType::Bf16 ? producer && producer->hasAttr(kSplitResult)
                                            : use.getOwner()->hasAttr(kSplitOperands);
  return {dtype, shapeOf(use.get()), isSplit};
}

void collectFormatsRead(mlir::Value value, std::vector<TensorType> &formats) {
  for (mlir::OpOperand &use : value.getUses()) {
    if (auto reshape = llvm::dyn_cast<ReshapeOp>(use.getOwner()))
      collectFormatsRead(reshape, formats);
    else
      formats.push_back(formatReadBy(use));
  }
}

/// The format in which an op writes its result: as near as it can to what all its readers want.
TensorType formatWrittenBy(mlir::Operation *op, bool canWriteBlocks) {
  TensorType format{DType::Bf16, shapeOf(op->getResult(0)), op->hasAttr(kSplitResult)};
  std::vector<TensorType> wanted;
  collectFormatsRead(op->getResult(0), wanted);
  const auto allAgreeOn = [&](auto member) {
    return !wanted.empty() && llvm::all_of(wanted, [&](const TensorType &other) {
      return other.*member == wanted.front().*member;
    });
  };
  if (!op->hasTrait<compiler::NeedsImage>() && allAgreeOn(&TensorType::shape)) {
    format.shape = wanted.front().shape;
    if (canWriteBlocks && allAgreeOn(&TensorType::dtype) && allAgreeOn(&TensorType::isSplit))
      format = wanted.front();
  }
  return format;
}

class Lowering {
public:
  Lowering(mlir::OpBuilder &builder, mlir::ValueRange oldInputs, mlir::ValueRange inputs)
      : builder_(builder) {
    for (const auto [oldInput, input] : llvm::zip_equal(oldInputs, inputs))
      lowered_[oldInput] = input;
  }

  /// Fails for an op that nn-check-lowerable would have reported.
  llvm::LogicalResult lower(mlir::Operation *op) {
    if (llvm::isa<ConstantOp, ReshapeOp>(op))
      return llvm::success();
    op_ = op;
    const mlir::Value result =
        llvm::TypeSwitch<mlir::Operation *, mlir::Value>(op)
            .Case([&](AddOp) { return binary({ops::BinaryKind::Add}); })
            .Case([&](MulOp) { return binary({ops::BinaryKind::Mul}); })
            .Case([&](SoftmaxOp) { return create<dd::SoftmaxOp>(bf16Result(), input(0)); })
            .Case([&](PointwiseOp each) { return pointwise(input(0), each.function()); })
            .Case([&](DepthToSpaceOp) { return withAttributes<dd::DepthToSpaceOp>(bf16Result()); })
            .Case([&](GatherPixelsOp) { return withAttributes<dd::GatherPixelsOp>(bf16Result()); })
            .Case([&](PixelNormOp) { return withAttributes<dd::PixelNormOp>(anyResult()); })
            .Case([&](ExpOp) { return create<dd::ExpOp>(bf16Result(), input(0)); })
            .Case([&](MatMulOp) {
              return create<dd::ActMatmulOp>(anyResult(), {input(0), input(1)});
            })
            .Case(
                [&](AffineOp) { return affine(anyResult(), input(0), parameter(1), parameter(2)); })
            .Case([&](LinearAttentionOp) {
              return create<dd::LinearAttentionOp>(anyResult(), {input(0), input(1), input(2)},
                                                   attributes());
            })
            .Case([&](UpsampleOp) { return lowerUpsample(); })
            .Case([&](GroupNormOp norm) { return lowerGroupNorm(norm); })
            .Case([&](ConvOp) { return lowerConv(); })
            .Case([&](LinearOp) { return lowerLinear(); })
            .Default(mlir::Value());
    if (!result)
      return op->emitOpError("has no counterpart in the dd dialect");
    lowered_[op->getResult(0)] = result;
    return llvm::success();
  }

  /// The operand in the format that its op reads, converted if it was not written so.
  mlir::Value read(mlir::OpOperand &use) {
    op_ = use.getOwner();
    const mlir::Value written = lowered_.at(behindReshapes(use.get()));
    const TensorType format = formatReadBy(use);
    const mlir::Type type = activationType(format);
    if (written.getType() == type)
      return written;

    mlir::Value &converted = conversions_[{written, type}];
    if (!converted && format.dtype == DType::Bf16) {
      // Only a regrouping is left to do, and the op list has no plain copy.
      converted = scalarAffine(type, written, 1, 0);
    } else if (!converted) {
      const mlir::Location location =
          written.getDefiningOp() ? written.getLoc() : builder_.getUnknownLoc();
      converted = dd::ConvertOp::create(builder_, location, type, written);
    }
    return converted;
  }

  /// Each output needs a tensor of its own, so an input or an earlier output is copied.
  Results readOutputs(mlir::Operation *exit) {
    Results outputs;
    for (mlir::OpOperand &use : exit->getOpOperands()) {
      const mlir::Value output = read(use);
      const bool isTaken = !output.getDefiningOp() || llvm::is_contained(outputs, output);
      outputs.push_back(isTaken ? scalarAffine(output.getType(), output, 1, 0) : output);
    }
    return outputs;
  }

private:
  mlir::Type activationType(TensorType format) {
    if (format.dtype == DType::Bfp16)
      format.shape.back() = roundUp(format.shape.back(), kBlockedChannelMultiple);
    return dd::fromTensorType(format, builder_.getContext());
  }

  mlir::Type bf16Result() { return activationType(formatWrittenBy(op_, false)); }
  mlir::Type anyResult() { return activationType(formatWrittenBy(op_, true)); }
  /// The op's own, without what nn-quantize has marked it with.
  llvm::SmallVector<mlir::NamedAttribute> attributes() const {
    return llvm::filter_to_vector(op_->getAttrs(), [](mlir::NamedAttribute attribute) {
      return !attribute.getNameDialect();
    });
  }

  mlir::Value input(unsigned index) { return read(op_->getOpOperand(index)); }
  Floats parameter(unsigned index) { return constantValue(op_->getOperand(index)); }

  template <typename Op>
  mlir::Value create(mlir::Type type, mlir::ValueRange operands,
                     llvm::ArrayRef<mlir::NamedAttribute> attributes = {}) {
    return Op::create(builder_, op_->getLoc(), mlir::TypeRange(type), operands, attributes);
  }

  /// An op of one input whose attributes are spelled alike in both dialects.
  template <typename Op>
  mlir::Value withAttributes(mlir::Type type) {
    return create<Op>(type, input(0), attributes());
  }

  template <typename T>
  mlir::Value constant(llvm::StringRef role, const TensorType &type, const std::vector<T> &data) {
    const std::vector<std::string> nodes = compiler::nodeNames(op_->getLoc());
    const std::string name = (nodes.empty() ? "" : nodes.front() + ".") + role.str();
    return dd::createConstant(builder_, op_->getLoc(), name, type, data);
  }

  mlir::Value f32Constant(llvm::StringRef role, const Floats &values) {
    return constant(role, {DType::F32, values.shape()}, values.toVector());
  }

  mlir::Value normParameter(llvm::StringRef role, const Floats &values) {
    if (op_->hasAttr(kExactParameters))
      return f32Constant(role, values);
    return constant(role, {DType::Bf16, values.shape()}, toBf16Parts(values.toVector()));
  }

  /// What tells a constant from others of its type. These bytes live as long as the context.
  llvm::StringRef contentsOf(unsigned index) {
    const llvm::ArrayRef<char> bytes =
        compiler::storedBytes(op_->getOperand(index).getDefiningOp<ConstantOp>().getValue());
    return {bytes.data(), bytes.size()};
  }

  /// The operands of a product with weights, whose blocks run along the last axis of `rows`. Equal
  /// weights, as the frames of one layer have, are encoded once and share their equal biases.
  llvm::SmallVector<mlir::Value> weightedOperands(TensorType type, const Floats &rows) {
    const mlir::Value x = input(0);
    type.isSplit = op_->hasAttr(kSplitOperands) || op_->hasAttr(kSplitWeights);
    mlir::Value &weights = weights_[contentsOf(1)][dd::fromTensorType(type, op_->getContext())];
    if (!weights) {
      const int64_t length = rows.shape().back();
      const auto rowAt = [&](int64_t row) { return rows.data() + rows.offsetOf(row * length); };
      const StridedRows strided{rows.size() / length, length, rows.strides().back(), rowAt};
      weights = constant("weight", type, encodeBfp16(strided, type.isSplit));
    }
    mlir::Value &bias = biases_[{weights, contentsOf(2)}];
    if (!bias)
      bias = f32Constant("bias", parameter(2));
    return {x, weights, bias};
  }

  mlir::Value affine(mlir::Type type, mlir::Value value, const Floats &scale, const Floats &shift) {
    return create<dd::AffineOp>(type,
                                {value, f32Constant("scale", scale), f32Constant("shift", shift)});
  }

  mlir::Value scalarAffine(mlir::Type type, mlir::Value value, float scale, float shift) {
    const Shape channels = {shapeOf(value).back()};
    return affine(type, value, Floats::filled(channels, scale), Floats::filled(channels, shift));
  }

  mlir::Value pointwise(mlir::Value value, const ops::Pointwise &function) {
    return dd::PointwiseOp::create(builder_, op_->getLoc(), anyResult(), value, function);
  }

  mlir::Value binary(ops::Binary function) {
    return create<dd::BinaryOp>(bf16Result(), {input(0), input(1)},
                                {{"kind", builder_.getStringAttr(function.row().name)}});
  }

  mlir::Value lowerUpsample() {
    mlir::Value image = input(0);
    for (Shape shape = shapeOf(image); shape[1] < shapeOf(op_->getResult(0))[1];) {
      shape = {shape[0], 2 * shape[1], 2 * shape[2], shape[3]};
      image = create<dd::UpsampleOp>(activationType({DType::Bf16, shape}), image);
    }
    return image;
  }

  /// With SiLU, the op list wants a SiLU to follow, which only converts.
  mlir::Value lowerGroupNorm(GroupNormOp norm) {
    const mlir::Value x = input(0);
    const mlir::Value result = create<dd::GroupNormOp>(
        norm.getSilu() ? x.getType() : bf16Result(),
        {x, normParameter("gamma", parameter(1)), normParameter("beta", parameter(2))},
        attributes());
    return norm.getSilu() ? pointwise(result, {ops::PointwiseKind::Silu}) : result;
  }

  mlir::Value lowerConv() {
    const Floats weights = parameter(1).transposed(compiler::kToChannelsLast);
    return create<dd::ConvOp>(
        bf16Result(), weightedOperands({DType::Bfp16, weights.shape()}, weights), attributes());
  }

  mlir::Value lowerLinear() {
    const Floats rows = parameter(1);
    const TensorType type{DType::Bfp16Transposed, {rows.shape()[1], rows.shape()[0]}};
    return create<dd::MatMulOp>(anyResult(), weightedOperands(type, rows));
  }

  mlir::OpBuilder &builder_;
  llvm::DenseMap<mlir::Value, mlir::Value> lowered_;
  llvm::DenseMap<std::pair<mlir::Value, mlir::Type>, mlir::Value> conversions_;
  /// Ordered, since a comparison ends at the first difference, and a hash reads every weight.
  std::map<llvm::StringRef, llvm::DenseMap<mlir::Type, mlir::Value>> weights_;
  llvm::DenseMap<std::pair<mlir::Value, llvm::StringRef>, mlir::Value> biases_;
  /// The op being lowered.
  mlir::Operation *op_ = nullptr;
};

struct LowerToDdPass : impl::LowerToDdPassBase<LowerToDdPass> {
  void runOnOperation() override {
    mlir::func::FuncOp function = getOperation();
    if (function.isExternal() || function.getNumResults() == 0) {
      function.emitOpError("must have a body and an output");
      return signalPassFailure();
    }
    llvm::SmallVector<mlir::Type> inputTypes;
    for (const mlir::BlockArgument input : function.getArguments()) {
      const bool isSplit = function.removeArgAttr(input.getArgNumber(), kSplitResult) != nullptr;
      inputTypes.push_back(
          dd::fromTensorType({DType::Bf16, shapeOf(input), isSplit}, &getContext()));
    }
    rebuildBody(function, inputTypes,
                [&](mlir::Block &old, mlir::ValueRange inputs, mlir::OpBuilder &builder) {
                  Lowering lowering(builder, old.getArguments(), inputs);
                  for (mlir::Operation &op : old.without_terminator()) {
                    if (llvm::failed(lowering.lower(&op))) {
                      signalPassFailure();
                      return Results();
                    }
                  }
                  return lowering.readOutputs(old.getTerminator());
                });
  }
};

} // namespace
} // namespace npuvae::nn
