#pragma once

#include "meta/bundle/model_interface.h"

#include <mlir/Dialect/Func/IR/FuncOps.h>

namespace npuvae::compiler {

/// Reads the attributes of nn/ports.h from a function whose channels are last. It has no state.
meta::ModelInterface interfaceOf(mlir::func::FuncOp function);

} // namespace npuvae::compiler
