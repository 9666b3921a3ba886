#pragma once

#include "compiler/dialect/nn/nn.h"
#include "compiler/support/array.h"
#include "ops/reference.h"
#include "support/progress.h"
#include "support/thread_pool.h"

#include <mlir/Dialect/Func/IR/FuncOps.h>

namespace npuvae::nn {

using reference::FloatTensor;

inline FloatTensor toTensor(const Floats &array) {
  return {array.shape(), array.toVector()};
}

inline Floats toArray(FloatTensor tensor) {
  return {std::move(tensor.shape), std::move(tensor.values)};
}

/// Roughly proportional to the time that an op takes, in multiply-adds.
double workOf(mlir::Operation &op);

/// Sees each op's result as soon as it is computed.
using Observer = std::function<void(mlir::Operation *op, const Floats &result)>;

/// Runs a function in fp32: the importer's primitives, which owe nothing to the passes, or the
/// layers that the passes make of them.
std::vector<Floats> evaluate(mlir::func::FuncOp function, llvm::ArrayRef<Floats> inputs,
                             ThreadPool &pool, const Progress &progress,
                             const Observer &observer = {});

} // namespace npuvae::nn
