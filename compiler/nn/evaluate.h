#pragma once

#include "compiler/support/array.h"
#include "ops/progress.h"
#include "ops/thread_pool.h"

#include <mlir/Dialect/Func/IR/FuncOps.h>

namespace npuvae::nn {

/// Runs a function of primitive ops in fp32. It is meant for the importer's output, so that what
/// it computes owes nothing to the passes.
compiler::Floats evaluate(mlir::func::FuncOp function, const compiler::Floats &input,
                          ThreadPool &pool, const Progress &progress);

} // namespace npuvae::nn
