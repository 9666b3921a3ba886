#include "compiler/conversion/tile_to_array/step_script.h"

#include "support/bf16.h"

#include <limits>

namespace npuvae::lowering {

void applyPointwise(const ScriptBuilder &script, const ops::Pointwise &function,
                    const Index &piece) {
  using core::Curve;
  using core::Opcode;
  using Kind = ops::PointwiseKind;
  const auto call = [&](Opcode kernel, auto... operands) {
    script.call(kernel, {piece, static_cast<int64_t>(operands)...});
  };
  const auto clip = [&](float min, float max) {
    call(Opcode::Clip, Bf16::from(min).bits, Bf16::from(max).bits);
  };
  const auto scaleNegatives = [&](float factor) {
    call(Opcode::ScaleNegatives, Bf16::from(factor).bits,
         Bf16::from(factor - roundToBf16(factor)).bits);
  };
  const auto [first, second] = function.arguments;
  switch (function.kind) {
  case Kind::Relu:
    return clip(0, std::numeric_limits<float>::infinity());
  case Kind::LeakyRelu:
    return scaleNegatives(first);
  case Kind::Elu:
    call(Opcode::Saturate, Curve::Elu);
    if (first != 1)
      scaleNegatives(first);
    return;
  case Kind::Clip:
    return clip(first, second);
  case Kind::Tanh:
    return call(Opcode::Saturate, Curve::Tanh);
  case Kind::Sigmoid:
    return call(Opcode::Saturate, Curve::Sigmoid);
  case Kind::Silu:
    return call(Opcode::Silu);
  case Kind::HardSwish:
    return call(Opcode::HardSwish);
  }
}

void applyBinary(const ScriptBuilder &script, ops::Binary function, const Index &piece,
                 const Index &other) {
  const auto call = [&](core::Opcode kernel) { script.call(kernel, {piece, other}); };
  switch (function.kind) {
  case ops::BinaryKind::Add:
    return call(core::Opcode::AddPiece);
  case ops::BinaryKind::Mul:
    return call(core::Opcode::MultiplyPiece);
  }
}

} // namespace npuvae::lowering
