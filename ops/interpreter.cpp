#include "ops/interpreter.h"

#include "ops/bfp16.h"
#include "ops/op_rules.h"
#include "support/overloaded.h"

#include <algorithm>

namespace npuvae::reference {
namespace {

using ops::DType;

FloatTensor roundRowsToBfp16(const FloatTensor &input) {
  return {input.shape,
          decodeBfp16Rows(encodeBfp16Rows(input.values, input.channels()), input.channels())};
}

FloatTensor addBias(FloatTensor sums, const FloatTensor &bias) {
  return affine(std::move(sums), {bias.shape, std::vector(bias.values.size(), 1.0F)}, bias);
}

} // namespace

FloatTensor widen(Shape shape, std::span<const Bf16> values) {
  FloatTensor result = FloatTensor::zeros(std::move(shape));
  std::ranges::transform(values, result.values.begin(), &Bf16::toFloat);
  return result;
}

FloatTensor decodeConstant(const ops::Tensor &constant) {
  const auto &[dtype, shape] = constant.type;
  if (dtype == DType::F32)
    return {shape, {constant.elements<float>().begin(), constant.elements<float>().end()}};
  if (dtype == DType::Bf16)
    return widen(shape, constant.elements<Bf16>());
  if (dtype == DType::Bfp16)
    return {shape, decodeBfp16Rows(constant.elements<Bfp16Block>(), shape.back())};
  return transpose(
      {{shape[1], shape[0]}, decodeBfp16Rows(constant.elements<Bfp16Block>(), shape[0])});
}

FloatTensor computeOp(const ops::OpList &list, const ops::Op &op, std::vector<FloatTensor> operands,
                      ThreadPool &pool) {
  FloatTensor input = std::move(operands[0]);
  return std::visit(
      Overloaded{
          [&](ops::Convert) { return std::move(input); },
          [&](const ops::Conv &params) {
            return conv(input, operands[1], operands[2], pool, params);
          },
          [&](const ops::GroupNorm &norm) {
            FloatTensor normal =
                groupNorm(std::move(input), operands[1], operands[2], norm.groups, norm.epsilon);
            return norm.silu ? pointwise({ops::PointwiseKind::Silu}, std::move(normal))
                             : std::move(normal);
          },
          [&](const ops::Pointwise &function) {
            return ops::isSiluAlreadyApplied(list, op) ? std::move(input)
                                                       : pointwise(function, std::move(input));
          },
          [&](ops::Affine) { return affine(std::move(input), operands[1], operands[2]); },
          [&](ops::MatMul) { return addBias(matMul(input, operands[1], pool), operands[2]); },
          [&](ops::ActMatmul) {
            const bool depthIsLast = list.tensors[op.inputs[1]].type.dtype == DType::Bfp16;
            return matMul(input, depthIsLast ? transpose(operands[1]) : operands[1], pool);
          },
          [&](ops::Softmax) { return softmax(std::move(input)); },
          [&](ops::Upsample) { return upsample(input); },
          [&](ops::DepthToSpace block) {
            const Shape &shape = list.tensors[op.output].type.shape;
            return depthToSpace(input, block, shape[1], shape[2]);
          },
          [&](ops::Binary function) { return binary(function, std::move(input), operands[1]); },
      },
      op.params);
}

FloatTensor padToShape(const FloatTensor &computed, const Shape &shape) {
  FloatTensor result = FloatTensor::zeros(shape);
  for (int64_t row = 0; row < ops::rowCount(shape); ++row)
    std::copy_n(&computed.values[row * computed.channels()], computed.channels(),
                &result.values[row * result.channels()]);
  return result;
}

FloatTensor roundToType(const FloatTensor &computed, const ops::TensorType &type) {
  FloatTensor result = padToShape(computed, type.shape);
  std::ranges::transform(result.values, result.values.begin(), roundToBf16);
  if (type.dtype == DType::Bfp16)
    return roundRowsToBfp16(result);
  if (type.dtype == DType::Bfp16Transposed)
    return transpose(roundRowsToBfp16(transpose(result)));
  return result;
}

FloatTensor interpret(const ops::OpList &list, std::span<const Bf16> input, ThreadPool &pool) {
  std::vector<const ops::Op *> lastReader(list.tensors.size());
  for (const ops::Op &op : list.ops)
    for (const ops::TensorId id : op.inputs)
      lastReader[id] = &op;

  std::vector<FloatTensor> values(list.tensors.size());
  values[list.input] = widen(list.tensors[list.input].type.shape, input);
  for (const ops::Op &op : list.ops) {
    std::vector<FloatTensor> operands;
    operands.reserve(op.inputs.size() + op.constants.size());
    for (const ops::TensorId id : op.inputs)
      operands.push_back(values[id]);
    for (const ops::TensorId id : op.constants)
      operands.push_back(decodeConstant(list.tensors[id]));
    for (const ops::TensorId id : op.inputs)
      if (lastReader[id] == &op && id != list.output)
        values[id] = {};
    values[op.output] =
        roundToType(computeOp(list, op, std::move(operands), pool), list.tensors[op.output].type);
  }
  return std::move(values[list.output]);
}

} // namespace npuvae::reference
