// The definition of what an op list computes: the fp32 references, plus the number formats.
#pragma once

#include "ops/reference.h"
#include "support/bf16.h"

namespace npuvae::reference {

/// Takes values as toBf16Parts gives them, so twice as many as the shape has if they are split.
FloatTensor widen(Shape shape, std::span<const Bf16> values);

/// The values that an op takes from each of its constants, in the order of the constant's shape.
std::vector<FloatTensor> decodeConstants(const ops::OpList &list, const ops::Op &op);

/// The op's inputs, which `values` has by their ids, and then its constants.
std::vector<FloatTensor> operandsOf(const ops::OpList &list, const ops::Op &op,
                                    const auto &values) {
  std::vector<FloatTensor> operands = decodeConstants(list, op);
  for (size_t index = 0; index < op.inputs.size(); ++index)
    operands.insert(operands.begin() + index, values.at(op.inputs[index]));
  return operands;
}

/// One op in fp32, before rounding. `operands` are the op's inputs, then its constants.
FloatTensor computeOp(const ops::OpList &list, const ops::Op &op, std::vector<FloatTensor> operands,
                      ThreadPool &pool);

/// Regroups the pixels as `shape` does, and fills the extra channels with zeros.
FloatTensor padToShape(const FloatTensor &computed, const Shape &shape);

/// The values that a tensor of `type` holds in place of `computed`.
FloatTensor roundToType(const FloatTensor &computed, const ops::TensorType &type);

/// The same for an op's result. Any op but Convert rounds to BF16 before it splits into blocks.
FloatTensor roundResult(const ops::OpList &list, const ops::Op &op, FloatTensor computed);

/// Runs a valid op list, and gives each output. The inputs lie one after another.
std::vector<FloatTensor> interpret(const ops::OpList &list, std::span<const Bf16> inputs,
                                   ThreadPool &pool);

} // namespace npuvae::reference
