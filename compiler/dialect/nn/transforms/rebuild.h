#pragma once

#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/IR/Builders.h>

namespace npuvae::nn {

/// Replaces the body of a function of one argument, for passes that change the type of every value.
/// `build` reads the old body, writes the new one, and gives the value to return, or null for none.
inline void rebuildBody(
    mlir::func::FuncOp function, mlir::Type inputType,
    llvm::function_ref<mlir::Value(mlir::Block &old, mlir::Value input, mlir::OpBuilder &)> build) {
  mlir::Block &old = function.front();
  mlir::OpBuilder builder(function);
  mlir::Block *body =
      builder.createBlock(&function.getBody(), {}, inputType, old.getArgument(0).getLoc());
  llvm::SmallVector<mlir::Value> results;
  if (const mlir::Value output = build(old, body->getArgument(0), builder))
    results.push_back(output);
  mlir::func::ReturnOp::create(builder, old.getTerminator()->getLoc(), results);
  function.setType(builder.getFunctionType(inputType, mlir::ValueRange(results)));
  old.erase();
}

} // namespace npuvae::nn
