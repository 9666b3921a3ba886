#include "compiler/dialect/array/walker.h"

#include <llvm/ADT/TypeSwitch.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/SCF/IR/SCF.h>

namespace npuvae::array {

namespace arith = mlir::arith;

std::optional<Arithmetic> Arithmetic::of(mlir::Operation *op) {
  const auto as = [op](Kind kind) {
    return [=](auto) { return Arithmetic{kind, op->getOperand(0), op->getOperand(1)}; };
  };
  return llvm::TypeSwitch<mlir::Operation *, std::optional<Arithmetic>>(op)
      .Case<arith::AddIOp>(as(Add))
      .Case<arith::SubIOp>(as(Subtract))
      .Case<arith::MulIOp>(as(Times))
      .Case<arith::DivUIOp>(as(Divide))
      .Case<arith::RemUIOp>(as(Remainder))
      .Case([](arith::CmpIOp compare) -> std::optional<Arithmetic> {
        if (compare.getPredicate() != arith::CmpIPredicate::slt)
          return std::nullopt;
        return Arithmetic{Subtract, compare.getRhs(), compare.getLhs()};
      })
      .Default([](mlir::Operation *) { return std::nullopt; });
}

std::optional<int64_t> Arithmetic::apply(int64_t left, int64_t right) const {
  if (kind == Add)
    return left + right;
  if (kind == Subtract)
    return left - right;
  if (kind == Times)
    return left * right;
  if (left < 0 || right <= 0)
    return std::nullopt;
  return kind == Divide ? left / right : left % right;
}

llvm::LogicalResult Walker::walk(mlir::Block &block, Visitor visit) {
  for (mlir::Operation &op : block)
    if (failed(step(&op, visit)))
      return llvm::failure();
  return llvm::success();
}

llvm::LogicalResult Walker::step(mlir::Operation *op, Visitor visit) {
  if (const std::optional<Arithmetic> arithmetic = Arithmetic::of(op)) {
    const auto result = arithmetic->apply((*this)[arithmetic->a], (*this)[arithmetic->b]);
    if (!result)
      return op->emitOpError("divides a negative number, or by zero");
    values_[op->getResult(0)] = *result;
    return llvm::success();
  }
  return llvm::TypeSwitch<mlir::Operation *, llvm::LogicalResult>(op)
      .Case([&](arith::ConstantOp constant) -> llvm::LogicalResult {
        const auto integer = llvm::dyn_cast<mlir::IntegerAttr>(constant.getValue());
        if (!integer)
          return op->emitOpError("must be an integer");
        values_[constant] = integer.getValue().getLimitedValue();
        return llvm::success();
      })
      .Case([&](mlir::scf::ForOp loop) -> llvm::LogicalResult {
        const int64_t stride = (*this)[loop.getStep()];
        if (stride <= 0 || loop.getNumResults() != 0)
          return op->emitOpError("must count upward and carry no values");
        for (int64_t i = (*this)[loop.getLowerBound()]; i < (*this)[loop.getUpperBound()];
             i += stride) {
          values_[loop.getInductionVar()] = i;
          if (failed(walk(*loop.getBody(), visit)))
            return llvm::failure();
        }
        return llvm::success();
      })
      .Case([&](mlir::scf::IfOp branch) -> llvm::LogicalResult {
        if (branch.elseBlock())
          return op->emitOpError("must have no else region");
        return (*this)[branch.getCondition()] > 0 ? walk(*branch.thenBlock(), visit)
                                                  : llvm::success();
      })
      .Case([](mlir::scf::YieldOp) { return llvm::success(); })
      .Default(visit);
}

device::Descriptor Walker::descriptorOf(DescriptorOp op) const {
  device::Descriptor descriptor = op.fields();
  descriptor.hasNext = static_cast<bool>(op.getNext());
  descriptor.next = descriptor.hasNext ? (*this)[op.getNext()] : 0;
  return descriptor;
}

} // namespace npuvae::array
