// How much a model's output moves with each layer's result.
#pragma once

#include "compiler/dialect/nn/evaluate.h"
#include "support/bf16.h"

namespace npuvae::nn {

/// What the way back needs of an evaluation. It is kept as BF16, which halves the memory and is
/// ample for weighing errors.
class Tape {
public:
  /// Takes the inputs and then each op's result, and keeps those that a derivative depends on.
  void record(mlir::Value value, const Floats &values);

  /// Goes back through a function of layers. `observer` sees, for each op, the gradient of the sum
  /// of `output * weights` over all outputs, with respect to that op's result.
  void propagateBack(mlir::func::FuncOp function, llvm::ArrayRef<Floats> weights, ThreadPool &pool,
                     const Progress &progress, const Observer &observer) const;

private:
  /// For each operand that is no constant.
  std::vector<Floats> pullBack(mlir::Operation *op, const Floats &gradient, ThreadPool &pool) const;
  FloatTensor valuesOf(mlir::Value value) const;

  llvm::DenseMap<mlir::Value, std::vector<Bf16>> kept_;
};

} // namespace npuvae::nn
