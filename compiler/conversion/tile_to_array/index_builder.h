// Writes index arithmetic and loops as C++ expressions.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>
#include <mlir/IR/Builders.h>

namespace npuvae::lowering {

/// A constant, or a value of the IR. Arithmetic on constants builds nothing.
class Index {
public:
  Index(int64_t constant) : constant_(constant) {}
  Index(mlir::Value value, mlir::ImplicitLocOpBuilder &builder)
      : value_(value), builder_(&builder) {}

  bool is(int64_t constant) const { return !value_ && constant_ == constant; }
  mlir::Value materialize(mlir::ImplicitLocOpBuilder &builder) const;

  friend Index operator+(const Index &a, const Index &b);
  friend Index operator-(const Index &a, const Index &b);
  friend Index operator*(const Index &a, const Index &b);
  /// Neither side of these two may be negative.
  friend Index operator/(const Index &a, const Index &b);
  friend Index operator%(const Index &a, const Index &b);

private:
  friend class IndexBuilder;

  template <typename ArithOp, typename Fold>
  static Index combine(const Index &a, const Index &b, Fold fold);

  int64_t constant_ = 0;
  mlir::Value value_;
  mlir::ImplicitLocOpBuilder *builder_ = nullptr;
};

class IndexBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;

  mlir::Value operator[](const Index &index) { return index.materialize(*this); }

  /// From 0 to below `count`. A constant count of 0 or 1 builds no loop.
  void forEach(const Index &count, llvm::function_ref<void(Index)> body);
  void ifLess(const Index &a, const Index &b, llvm::function_ref<void()> body);

  /// Builds the one block of an op's region.
  void fill(mlir::Region &region, llvm::function_ref<void()> body);
};

} // namespace npuvae::lowering
