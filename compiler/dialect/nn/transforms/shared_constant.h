#pragma once

#include "compiler/dialect/nn/nn.h"

namespace npuvae::nn {

/// As createConstant, but equal values become one attribute and are held once. Each frame of a
/// video has its own ops, whose weights must stay shared when something is folded into them.
mlir::Value createSharedConstant(mlir::OpBuilder &builder, mlir::Location location,
                                 const Floats &values);

} // namespace npuvae::nn
