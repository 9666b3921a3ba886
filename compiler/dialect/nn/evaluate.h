#pragma once

#include "compiler/support/array.h"
#include "support/progress.h"
#include "support/thread_pool.h"

#include <mlir/Dialect/Func/IR/FuncOps.h>

namespace npuvae::nn {

/// Sees each op's result as soon as it is computed.
using Observer = std::function<void(mlir::Operation *op, const compiler::Floats &result)>;

/// Runs a function in fp32: the importer's primitives, which owe nothing to the passes, or the
/// layers that the passes make of them.
compiler::Floats evaluate(mlir::func::FuncOp function, const compiler::Floats &input,
                          ThreadPool &pool, const Progress &progress,
                          const Observer &observer = {});

} // namespace npuvae::nn
