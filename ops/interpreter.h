// The definition of what an op list computes: the fp32 references, plus the number formats.
#pragma once

#include "ops/reference.h"
#include "support/bf16.h"

namespace npuvae::reference {

FloatTensor widen(Shape shape, std::span<const Bf16> values);

/// A constant's values, in the order of its shape.
FloatTensor decodeConstant(const ops::Tensor &constant);

/// One op in fp32, before rounding. `operands` are the op's inputs, then its constants.
FloatTensor computeOp(const ops::OpList &list, const ops::Op &op, std::vector<FloatTensor> operands,
                      ThreadPool &pool);

/// Regroups the pixels as `shape` does, and fills the extra channels with zeros.
FloatTensor padToShape(const FloatTensor &computed, const Shape &shape);

/// The values that a tensor of `type` holds after an op has computed `computed` for it.
FloatTensor roundToType(const FloatTensor &computed, const ops::TensorType &type);

/// Runs a valid op list.
FloatTensor interpret(const ops::OpList &list, std::span<const Bf16> input, ThreadPool &pool);

} // namespace npuvae::reference
