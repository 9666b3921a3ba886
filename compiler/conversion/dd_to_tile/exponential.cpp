#include "compiler/conversion/dd_to_tile/exponential.h"

#include "compiler/conversion/dd_to_tile/uniform_affine.h"

#include <limits>

namespace npuvae::tile {
namespace {

using mlir::Value;

/// exp(x) = exp(min(x, 0)) * exp(max(x, 0)). No kernel divides, so each half has a way of its own.
class Exponential {
public:
  explicit Exponential(dd::ExpOp op) : builder_(op.getLoc(), op), x_(op.getInput()) {}

  Value build(mlir::Type result) {
    const Value below = ofNegatives(), above = ofPositives();
    return binary(ops::BinaryKind::Mul, above, below, result);
  }

private:
  using Kind = ops::PointwiseKind;

  /// e = e / (1 + e) * (1 + e), which keeps its precision where e is tiny.
  Value ofNegatives() {
    const Value x = pointwise({Kind::Clip, {std::numeric_limits<float>::lowest(), 0}}, x_);
    const Value sum = affine(pointwise({Kind::Elu, {1}}, x), 1, 2);
    return binary(ops::BinaryKind::Mul, pointwise({Kind::Sigmoid}, x), sum, x_.getType());
  }

  /// n * (exp(x / n) - 1) is nearly x for a large n, and squaring the exponential halves n. Without
  /// the 1, the squarings do not double each other's rounding errors.
  Value ofPositives() {
    constexpr int kFirstDivisor = 256;
    const auto plusSquare = [&](Value r, int divisor) {
      const Value square = binary(ops::BinaryKind::Mul, r, r, r.getType());
      return binary(ops::BinaryKind::Add, affine(square, 0.5F / static_cast<float>(divisor), 0), r,
                    r.getType());
    };
    // The first two terms of the series have the same form as a squaring.
    Value r = plusSquare(pointwise({Kind::Relu}, x_), kFirstDivisor);
    for (int divisor = kFirstDivisor; divisor > 1; divisor /= 2)
      r = plusSquare(r, divisor);
    return affine(r, 1, 1);
  }

  Value pointwise(const ops::Pointwise &function, Value input) {
    return dd::PointwiseOp::create(builder_, input.getType(), input, function);
  }

  Value binary(ops::BinaryKind kind, Value left, Value right, mlir::Type result) {
    return dd::BinaryOp::create(builder_, result, left, right, ops::Binary{kind}.row().name);
  }

  Value affine(Value input, float scale, float shift) {
    return createUniformAffine(builder_, input, scale, shift);
  }

  mlir::ImplicitLocOpBuilder builder_;
  Value x_;
};

} // namespace

void expandExponential(dd::ExpOp op) {
  op.replaceAllUsesWith(Exponential(op).build(op.getType()));
  op.erase();
}

} // namespace npuvae::tile
