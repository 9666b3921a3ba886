#pragma once

#include <mlir/Dialect/Func/IR/FuncOps.h>

namespace npuvae::tile {

/// The cores cannot take the inverse root of a variance + epsilon that is subnormal. So a norm
/// whose epsilon is 0 or subnormal gets its input times 2^20 and its epsilon times 2^40, which
/// gives the same result. Any other norm stays as it is.
void liftTinyEpsilons(mlir::func::FuncOp function);

} // namespace npuvae::tile
