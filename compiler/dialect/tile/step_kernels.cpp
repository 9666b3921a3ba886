#include "compiler/dialect/tile/step_kernels.h"

#include "support/bf16.h"

#include <limits>

namespace npuvae::tile {

std::vector<KernelCall> kernelCallsOf(const ops::Pointwise &function) {
  using core::Curve;
  using core::Opcode;
  using Kind = ops::PointwiseKind;
  std::vector<KernelCall> calls;
  const auto call = [&](Opcode kernel, auto... operands) {
    calls.push_back({kernel, {static_cast<int64_t>(operands)...}});
  };
  const auto clip = [&](float min, float max) {
    call(Opcode::Clip, Bf16::from(min).bits, Bf16::from(max).bits);
  };
  const auto scaleNegatives = [&](float factor) {
    call(Opcode::ScaleNegatives, Bf16::from(factor).bits, lowPartOf(factor).bits);
  };
  const auto [first, second] = function.arguments;
  switch (function.kind) {
  case Kind::Relu:
    clip(0, std::numeric_limits<float>::infinity());
    break;
  case Kind::LeakyRelu:
    scaleNegatives(first);
    break;
  case Kind::Elu:
    call(Opcode::Saturate, Curve::Elu);
    if (first != 1)
      scaleNegatives(first);
    break;
  case Kind::Clip:
    clip(first, second);
    break;
  case Kind::Tanh:
    call(Opcode::Saturate, Curve::Tanh);
    break;
  case Kind::Sigmoid:
    call(Opcode::Saturate, Curve::Sigmoid);
    break;
  case Kind::Silu:
    call(Opcode::Silu, /*table=*/0);
    break;
  case Kind::HardSwish:
    call(Opcode::HardSwish);
    break;
  case Kind::Gelu:
  case Kind::GeluTanh:
    call(Opcode::Gelu, function.kind == Kind::GeluTanh);
    break;
  case Kind::Reciprocal:
    call(Opcode::Reciprocal);
    break;
  }
  return calls;
}

bool isDoneByNextStep(AffineOp affine) {
  auto next = llvm::dyn_cast_if_present<PointwiseOp>(affine->getNextNode());
  return next && next.function().kind == ops::PointwiseKind::Silu;
}

core::Opcode kernelOf(ops::Binary function) {
  switch (function.kind) {
  case ops::BinaryKind::Add:
    return core::Opcode::AddPiece;
  case ops::BinaryKind::Mul:
    return core::Opcode::MultiplyPiece;
  }
  __builtin_unreachable();
}

} // namespace npuvae::tile
