#pragma once

#include "compiler/dialect/dd/dd.h"

namespace npuvae::tile {

/// `input * scale + shift`, with the same two numbers for every channel.
inline mlir::Value createUniformAffine(mlir::ImplicitLocOpBuilder &builder, mlir::Value input,
                                       float scale, float shift) {
  const int64_t channels = dd::toTensorType(input.getType()).shape.back();
  const auto filled = [&](llvm::StringRef name, float value) -> mlir::Value {
    return dd::createConstant(builder, builder.getLoc(), name, {ops::DType::F32, {channels}},
                              std::vector(channels, value));
  };
  const mlir::Value scales = filled("scale", scale), shifts = filled("shift", shift);
  return dd::AffineOp::create(builder, input.getType(), input, scales, shifts);
}

} // namespace npuvae::tile
