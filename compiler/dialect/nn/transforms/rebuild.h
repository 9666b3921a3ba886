#pragma once

#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/IR/Builders.h>

namespace npuvae::nn {

using Results = llvm::SmallVector<mlir::Value>;
using BodyBuilder =
    llvm::function_ref<Results(mlir::Block &old, mlir::ValueRange inputs, mlir::OpBuilder &)>;

/// Replaces the body of a function, for passes that change the type of every value. `build` reads
/// the old body, writes the new one, and gives the values to return: all of them, or none.
inline void rebuildBody(mlir::func::FuncOp function, mlir::TypeRange inputTypes,
                        llvm::ArrayRef<mlir::Location> locations, BodyBuilder build) {
  mlir::Block &old = function.front();
  mlir::OpBuilder builder(function);
  mlir::Block *body = builder.createBlock(&function.getBody(), {}, inputTypes, locations);
  const Results results = build(old, body->getArguments(), builder);
  mlir::func::ReturnOp::create(builder, old.getTerminator()->getLoc(), results);
  function.setType(builder.getFunctionType(inputTypes, mlir::ValueRange(results)));
  if (results.empty())
    function.removeResAttrsAttr();
  old.erase();
}

/// The same, with one new input for each old one.
inline void rebuildBody(mlir::func::FuncOp function, mlir::TypeRange inputTypes,
                        BodyBuilder build) {
  const auto locations = llvm::map_to_vector(function.getArguments(),
                                             [](mlir::Value input) { return input.getLoc(); });
  rebuildBody(function, inputTypes, locations, build);
}

} // namespace npuvae::nn
