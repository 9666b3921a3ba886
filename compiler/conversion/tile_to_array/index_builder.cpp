#include "compiler/conversion/tile_to_array/index_builder.h"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/SCF/IR/SCF.h>

#include <functional>

namespace npuvae::lowering {

namespace arith = mlir::arith;

mlir::Value Index::materialize(mlir::ImplicitLocOpBuilder &builder) const {
  return value_ ? value_ : arith::ConstantIndexOp::create(builder, constant_).getResult();
}

template <typename ArithOp, typename Fold>
Index Index::combine(const Index &a, const Index &b, Fold fold) {
  if (!a.value_ && !b.value_)
    return fold(a.constant_, b.constant_);
  mlir::ImplicitLocOpBuilder &builder = *(a.value_ ? a : b).builder_;
  const mlir::Value left = a.materialize(builder);
  return {ArithOp::create(builder, left, b.materialize(builder)), builder};
}

Index operator+(const Index &a, const Index &b) {
  if (a.is(0) || b.is(0))
    return a.is(0) ? b : a;
  return Index::combine<arith::AddIOp>(a, b, std::plus());
}

Index operator-(const Index &a, const Index &b) {
  return b.is(0) ? a : Index::combine<arith::SubIOp>(a, b, std::minus());
}

Index operator*(const Index &a, const Index &b) {
  if (a.is(0) || b.is(1))
    return a;
  if (b.is(0) || a.is(1))
    return b;
  return Index::combine<arith::MulIOp>(a, b, std::multiplies());
}

Index operator/(const Index &a, const Index &b) {
  return b.is(1) ? a : Index::combine<arith::DivUIOp>(a, b, std::divides());
}

Index operator%(const Index &a, const Index &b) {
  return b.is(1) ? 0 : Index::combine<arith::RemUIOp>(a, b, std::modulus());
}

void IndexBuilder::forEach(const Index &count, llvm::function_ref<void(Index)> body) {
  if (count.is(0))
    return;
  if (count.is(1))
    return body(0);
  const std::array bounds{(*this)[0], (*this)[count], (*this)[1]};
  auto loop = mlir::scf::ForOp::create(*this, bounds[0], bounds[1], bounds[2]);
  const InsertionGuard guard(*this);
  setInsertionPointToStart(loop.getBody());
  body({loop.getInductionVar(), *this});
}

void IndexBuilder::ifLess(const Index &a, const Index &b, llvm::function_ref<void()> body) {
  if (!a.value_ && !b.value_) {
    if (a.constant_ < b.constant_)
      body();
    return;
  }
  const std::array sides{(*this)[a], (*this)[b]};
  auto branch = mlir::scf::IfOp::create(
      *this, arith::CmpIOp::create(*this, arith::CmpIPredicate::slt, sides[0], sides[1]));
  const InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  body();
}

void IndexBuilder::fill(mlir::Region &region, llvm::function_ref<void()> body) {
  const InsertionGuard guard(*this);
  createBlock(&region);
  body();
}

} // namespace npuvae::lowering
