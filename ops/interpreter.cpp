#include "ops/interpreter.h"

#include "ops/bfp16.h"
#include "ops/linear_attention.h"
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

FloatTensor sum(FloatTensor left, const FloatTensor &right) {
  return binary({ops::BinaryKind::Add}, std::move(left), right);
}

FloatTensor decodeConstant(const ops::Tensor &constant, int64_t parts) {
  const ops::TensorType &type = constant.type;
  if (type.dtype == DType::F32)
    return {type.shape, {constant.elements<float>().begin(), constant.elements<float>().end()}};
  if (type.dtype == DType::Bf16)
    return widen(type.shape, constant.elements<Bf16>());
  const bool isTransposed = type.dtype == DType::Bfp16Transposed;
  const Shape rows = isTransposed ? Shape{type.shape[1], type.shape[0]} : type.shape;
  FloatTensor values = FloatTensor::zeros(rows);
  for (int64_t part = 0; part < parts; ++part)
    values = sum(std::move(values), {rows, decodeBfp16Rows(constant.blocks(part), rows.back())});
  return isTransposed ? transpose(values) : values;
}

/// One part of a value of this type.
FloatTensor roundOnce(FloatTensor values, DType dtype) {
  std::ranges::transform(values.values, values.values.begin(), roundToBf16);
  if (dtype == DType::Bfp16)
    return roundRowsToBfp16(values);
  if (dtype == DType::Bfp16Transposed)
    return transpose(roundRowsToBfp16(transpose(values)));
  return values;
}

FloatTensor addBias(FloatTensor sums, const FloatTensor &bias) {
  return affine(std::move(sums), {bias.shape, std::vector(bias.values.size(), 1.0F)}, bias);
}

} // namespace

FloatTensor widen(Shape shape, std::span<const Bf16> values) {
  FloatTensor result = FloatTensor::zeros(std::move(shape));
  const size_t count = result.values.size();
  std::ranges::transform(values.first(count), result.values.begin(), &Bf16::toFloat);
  for (size_t index = count; index < values.size(); ++index)
    result.values[index - count] += values[index].toFloat();
  return result;
}

std::vector<FloatTensor> decodeConstants(const ops::OpList &list, const ops::Op &op) {
  std::vector<FloatTensor> constants;
  constants.reserve(op.constants.size());
  for (const ops::TensorId id : op.constants)
    constants.push_back(decodeConstant(list.tensors[id], ops::weightPartsUsed(list, op)));
  return constants;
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
          [&](const ops::PixelNorm &norm) { return pixelNorm(std::move(input), norm); },
          [&](ops::Softmax) { return softmax(std::move(input)); },
          [&](ops::LinearAttention params) {
            return linearAttention(
                {std::move(input), std::move(operands[1]), std::move(operands[2])}, params, pool);
          },
          [&](ops::Upsample) { return upsample(input); },
          [&](ops::DepthToSpace block) {
            const Shape &shape = list.tensors[op.output].type.shape;
            return depthToSpace(input, block, shape[1], shape[2]);
          },
          [&](const ops::GatherPixels &gather) { return gatherPixels(input, gather); },
          [&](ops::Exp) { return exponential(std::move(input)); },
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
  FloatTensor values = padToShape(computed, type.shape);
  if (!type.isSplit)
    return roundOnce(std::move(values), type.dtype);
  FloatTensor high = roundOnce(values, type.dtype);
  std::ranges::transform(values.values, high.values, values.values.begin(), std::minus());
  return sum(std::move(high), roundOnce(std::move(values), type.dtype));
}

FloatTensor roundResult(const ops::OpList &list, const ops::Op &op, FloatTensor computed) {
  const ops::TensorType &type = list.tensors[op.output].type;
  if (type.isSplit && type.dtype != DType::Bf16 && !std::holds_alternative<ops::Convert>(op.params))
    computed = roundOnce(std::move(computed), DType::Bf16);
  return roundToType(computed, type);
}

std::vector<FloatTensor> interpret(const ops::OpList &list, std::span<const Bf16> inputs,
                                   ThreadPool &pool) {
  std::vector<const ops::Op *> lastReader(list.tensors.size());
  for (const ops::Op &op : list.ops)
    for (const ops::TensorId id : op.inputs)
      lastReader[id] = &op;

  std::vector<FloatTensor> values(list.tensors.size());
  for (const ops::TensorId id : list.inputs) {
    const ops::TensorType &type = list.tensors[id].type;
    const size_t count = elementCount(type.shape) * type.parts();
    values[id] = widen(type.shape, inputs.first(count));
    inputs = inputs.subspan(count);
  }
  for (const ops::Op &op : list.ops) {
    std::vector<FloatTensor> operands = operandsOf(list, op, values);
    for (const ops::TensorId id : op.inputs)
      if (lastReader[id] == &op && !list.isOutput(id))
        values[id] = {};
    values[op.output] = roundResult(list, op, computeOp(list, op, std::move(operands), pool));
  }
  std::vector<FloatTensor> outputs;
  outputs.reserve(list.outputs.size());
  for (const ops::TensorId id : list.outputs)
    outputs.push_back(std::move(values[id]));
  return outputs;
}

} // namespace npuvae::reference
