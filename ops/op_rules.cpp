#include "ops/op_rules.h"

#include "ops/bfp16.h"
#include "ops/conv_geometry.h"
#include "support/bf16.h"
#include "support/error.h"
#include "support/error_context.h"
#include "support/integer_math.h"
#include "support/limits.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

namespace npuvae::ops {
namespace {

std::string_view nameOf(DType dtype) {
  constexpr std::array kNames = {"F32", "BF16", "BFP16", "transposed BFP16"};
  return kNames.at(static_cast<size_t>(dtype));
}

std::string describe(const TensorType &type) {
  return fmt::format("{}{} {}", type.isSplit ? "split " : "", nameOf(type.dtype), type.shape);
}

template <typename... Args>
void require(bool holds, fmt::format_string<Args...> rule, Args &&...values) {
  if (!holds)
    throw Error(rule, std::forward<Args>(values)...);
}

void requireExtents(std::string_view role, const Shape &shape) {
  require(std::ranges::all_of(shape, [](int64_t extent) { return extent > 0; }),
          "{} must have positive extents, but has shape {}", role, shape);
  require(uncheckedElementCount(shape) <= limits::kTensorElements,
          "{} must have at most 2^48 elements, but has shape {}", role, shape);
}

void requireActivation(std::string_view role, const TensorType &type) {
  require(type.shape.size() == 3 || type.shape.size() == 4,
          "{} must be an image (rank 4) or tokens (rank 3), but has shape {}", role, type.shape);
  requireExtents(role, type.shape);
}

void requireDType(std::string_view role, const TensorType &type, DType expected) {
  require(type.dtype == expected, "{} must be {}, but is {}", role, nameOf(expected),
          describe(type));
}

void requireRank(std::string_view role, const TensorType &type, size_t rank) {
  require(type.shape.size() == rank, "{} must have rank {}, but has shape {}", role, rank,
          type.shape);
}

void requireType(std::string_view role, const TensorType &type, const TensorType &expected) {
  require(type == expected, "{} must be {}, but is {}", role, describe(expected), describe(type));
}

void requireEpsilon(float epsilon) {
  require(std::isfinite(epsilon) && epsilon >= 0,
          "epsilon must be finite and not negative, but is {}", epsilon);
}

/// Checks an op's operands and gives the shape that it computes, before regrouping and padding.
class OperandRules {
public:
  OperandRules(std::span<const TensorType> inputs, std::span<const TensorType> constants,
               const Shape &result)
      : inputs_(inputs), constants_(constants), result_(result) {}

  Shape operator()(const Convert &) const { return operands(DType::Bf16, 1, 0, /*maySplit=*/true); }
  Shape operator()(const Softmax &) const { return operands(DType::Bf16, 1, 0, /*maySplit=*/true); }
  Shape operator()(const Exp &) const { return operands(DType::Bf16, 1, 0); }

  Shape operator()(const Pointwise &pointwise) const {
    if (const auto violation = pointwise.findViolation())
      throw Error("{}", *violation);
    return operands(DType::Bf16, 1, 0);
  }

  Shape operator()(const Affine &) const {
    Shape shape = operands(DType::Bf16, 1, 2);
    requireType("the scale", constants_[0], {DType::F32, {shape.back()}});
    requireType("the shift", constants_[1], {DType::F32, {shape.back()}});
    return shape;
  }

  Shape operator()(const GroupNorm &norm) const {
    Shape shape = operands(DType::Bf16, 1, 2);
    require(norm.groups > 0 && shape.back() % norm.groups == 0,
            "{} channels do not divide into {} groups", shape.back(), norm.groups);
    requireEpsilon(norm.epsilon);
    const DType dtype = constants_[0].dtype == DType::F32 ? DType::F32 : DType::Bf16;
    requireType("gamma", constants_[0], {dtype, {shape.back()}});
    requireType("beta", constants_[1], {dtype, {shape.back()}});
    return shape;
  }

  Shape operator()(const PixelNorm &norm) const {
    requireEpsilon(norm.epsilon);
    return operands(DType::Bf16, 1, 0);
  }

  Shape operator()(const Binary &) const {
    Shape shape = operands(DType::Bf16, 2, 0);
    requireType("the second input", inputs_[1], inputs_[0]);
    return shape;
  }

  Shape operator()(const LinearAttention &attention) const {
    Shape shape = operands(DType::Bf16, 3, 0);
    requireType("the second input", inputs_[1], inputs_[0]);
    requireType("the third input", inputs_[2], inputs_[0]);
    require(attention.heads > 0 && shape.back() % attention.heads == 0,
            "{} channels do not divide among {} heads", shape.back(), attention.heads);
    require(shape.back() <= LinearAttention::kMaxChannels,
            "a linear attention has at most {} channels, but this has {}",
            LinearAttention::kMaxChannels, shape.back());
    requireEpsilon(attention.epsilon);
    return shape;
  }

  Shape operator()(const Upsample &) const {
    const Shape shape = operands(DType::Bf16, 1, 0);
    requireRank("the input", inputs_[0], 4);
    return {shape[0], 2 * shape[1], 2 * shape[2], shape[3]};
  }

  Shape operator()(const DepthToSpace &block) const {
    Shape shape = operands(DType::Bf16, 1, 0);
    requireRank("the input", inputs_[0], 4);
    const auto [height, width] = block;
    require(height > 0 && width > 0 && shape[3] % height == 0 && shape[3] / height % width == 0,
            "{} channels do not divide among {}x{} pixels", shape[3], height, width);
    shape = {shape[0], shape[1] * height, shape[2] * width, shape[3] / height / width};
    if (result_.size() == 4)
      for (const size_t axis : {1, 2})
        shape[axis] = std::min(shape[axis], result_[axis]);
    return shape;
  }

  Shape operator()(const GatherPixels &gather) const {
    const Shape shape = operands(DType::Bf16, 1, 0);
    requireRank("the input", inputs_[0], 4);
    gather.rows.requireWithin(shape[1]);
    gather.columns.requireWithin(shape[2]);
    return {shape[0], gather.rows.size(), gather.columns.size(), shape[3]};
  }

  Shape operator()(const Conv &conv) const {
    const Shape image = operands(DType::Bfp16, 1, 2, /*maySplit=*/true);
    requireRank("the input", inputs_[0], 4);
    const Shape &weights = weightShape(DType::Bfp16, 4);
    const auto geometry = ConvGeometry::of(conv, weights);
    requireType("the bias", constants_[1], {DType::F32, {weights[0]}});
    requireDepth(geometry.depth());
    return geometry.resultShape(image);
  }

  Shape operator()(const MatMul &) const {
    operands(DType::Bfp16, 1, 2, /*maySplit=*/true);
    const Shape &weights = weightShape(DType::Bfp16Transposed, 2);
    requireType("the bias", constants_[1], {DType::F32, {weights[1]}});
    return product(weights[0], weights[1]);
  }

  Shape operator()(const ActMatmul &) const {
    const Shape left = operands(DType::Bfp16, 2, 0, /*maySplit=*/true);
    const TensorType &right = inputs_[1];
    requireRank("the input", inputs_[0], 3);
    requireRank("the second input", right, 3);
    require(right.dtype == DType::Bfp16 || right.dtype == DType::Bfp16Transposed,
            "the second input must be BFP16 or transposed BFP16, but is {}", describe(right));
    require(inputs_[0].isSplit == right.isSplit,
            "both inputs must be split or neither, but they are {} and {}", describe(inputs_[0]),
            describe(right));
    require(left[0] == right.shape[0], "the inputs must have one batch size, but have {} and {}",
            left[0], right.shape[0]);
    return right.dtype == DType::Bfp16 ? product(right.shape[2], right.shape[1])
                                       : product(right.shape[1], right.shape[2]);
  }

private:
  /// Gives the first input's shape.
  Shape operands(DType firstInput, size_t inputs, size_t constants, bool maySplit = false) const {
    require(inputs_.size() == inputs && constants_.size() == constants,
            "the op takes {} input(s) and {} constant(s), but has {} and {}", inputs, constants,
            inputs_.size(), constants_.size());
    for (const TensorType &input : inputs_)
      requireActivation("an input", input);
    requireDType("the input", inputs_[0], firstInput);
    require(maySplit || !inputs_[0].isSplit, "the op cannot read {}", describe(inputs_[0]));
    return inputs_[0].shape;
  }

  const Shape &weightShape(DType dtype, size_t rank) const {
    requireDType("the weight tensor", constants_[0], dtype);
    requireRank("the weight tensor", constants_[0], rank);
    requireExtents("the weight tensor", constants_[0].shape);
    require(constants_[0].isSplit || !inputs_[0].isSplit,
            "a split input needs split weights, but they are {}", describe(constants_[0]));
    return constants_[0].shape;
  }

  void requireDepth(int64_t depth) const {
    const int64_t channels = inputs_[0].shape.back();
    require(depth <= channels, "the op sums over {} channels, but the input has only {}", depth,
            channels);
  }

  Shape product(int64_t depth, int64_t columns) const {
    requireDepth(depth);
    Shape shape = inputs_[0].shape;
    shape.back() = columns;
    return shape;
  }

  std::span<const TensorType> inputs_;
  std::span<const TensorType> constants_;
  const Shape &result_;
};

void checkResult(const OpParams &params, const Shape &computed, const TensorType &result) {
  requireActivation("the result", result);
  require(result.dtype != DType::F32, "the result must be BF16 or BFP16, but is {}",
          describe(result));
  if (std::holds_alternative<Convert>(params))
    requireDType("the result", result, DType::Bfp16);
  if (result.dtype == DType::Bfp16Transposed)
    require(std::holds_alternative<MatMul>(params) && result.shape.size() == 3,
            "only a MatMul's tokens may be transposed, but the result is {}", describe(result));

  const bool mayRegroup = !std::holds_alternative<Conv>(params) &&
                          !std::holds_alternative<Upsample>(params) &&
                          !std::holds_alternative<DepthToSpace>(params) &&
                          !std::holds_alternative<GatherPixels>(params);
  const bool pixelsMatch =
      result.shape.size() == computed.size()
          ? std::equal(computed.begin(), computed.end() - 1, result.shape.begin())
          : mayRegroup && result.shape[0] == computed[0] &&
                rowCount(result.shape) == rowCount(computed);
  const bool channelsMatch = result.dtype == DType::Bf16 ? result.shape.back() == computed.back()
                                                         : result.shape.back() >= computed.back();
  require(pixelsMatch && channelsMatch, "the op computes shape {}, but the result is {}", computed,
          describe(result));
}

void checkSplitBf16(const OpParams &params, const TensorType &input, const TensorType &result) {
  const bool writes = result.dtype == DType::Bf16 && result.isSplit;
  const bool reads = input.dtype == DType::Bf16 && input.isSplit;
  require(!writes || input.dtype == DType::Bfp16, "only a product can write {}", describe(result));
  require(!reads || result.isSplit || !std::holds_alternative<Convert>(params),
          "a conversion of split BF16 must be split too, but is {}", describe(result));
  require((!writes && !reads) || input.shape.size() == result.shape.size(),
          "an op on split BF16 cannot regroup its pixels, but turns {} into {}", describe(input),
          describe(result));
}

void checkOp(const OpParams &params, std::span<const TensorType> inputs,
             std::span<const TensorType> constants, const TensorType &output) {
  checkResult(params, std::visit(OperandRules(inputs, constants, output.shape), params), output);
  checkSplitBf16(params, inputs[0], output);
  for (const TensorType &constant : constants)
    require(elementCount(constant.shape) <= limits::kConstantElements,
            "a constant must have at most 2^27 elements, but has shape {}", constant.shape);
}

const Tensor &tensorAt(const OpList &list, TensorId id) {
  require(id < list.tensors.size(), "there is no tensor {} among {}", id, list.tensors.size());
  return list.tensors[id];
}

bool isFinite(const Tensor &constant) {
  if (constant.type.dtype == DType::F32)
    return std::ranges::all_of(constant.elements<float>(),
                               [](float x) { return std::isfinite(x); });
  if (constant.type.dtype == DType::Bf16)
    return std::ranges::all_of(constant.elements<Bf16>(),
                               [](Bf16 x) { return std::isfinite(x.toFloat()); });
  return std::ranges::none_of(constant.elements<Bfp16Block>(), [](const Bfp16Block &block) {
    return block.exponent == Bfp16Block::kNotFinite;
  });
}

void checkOpInList(const OpList &list, const Op &op, const std::vector<bool> &written,
                   std::vector<bool> &checkedConstants) {
  std::vector<TensorType> inputs;
  for (const TensorId id : op.inputs) {
    const Tensor &input = tensorAt(list, id);
    require(written[id], "tensor '{}' is read before it is written", input.name);
    inputs.push_back(input.type);
  }
  std::vector<TensorType> constants;
  constants.reserve(op.constants.size());
  for (const TensorId id : op.constants)
    constants.push_back(tensorAt(list, id).type);
  const Tensor &output = tensorAt(list, op.output);
  require(!written[op.output], "tensor '{}' is written twice", output.name);
  require(output.data.empty(), "the result '{}' is a constant", output.name);

  checkOp(op.params, inputs, constants, output.type);
  for (const TensorId id : op.constants) {
    if (checkedConstants[id])
      continue;
    checkedConstants[id] = true;
    const Tensor &constant = list.tensors[id];
    require(std::ssize(constant.data) == sizeInBytes(constant.type),
            "constant '{}' is {} and needs {} bytes, but has {}", constant.name,
            describe(constant.type), sizeInBytes(constant.type), constant.data.size());
    require(isFinite(constant), "constant '{}' holds a NaN or an infinity; export the model again",
            constant.name);
  }
}

void checkPorts(const OpList &list) {
  for (const auto &[role, ids] : {std::pair("the decoder's input", &list.inputs),
                                  std::pair("the decoder's output", &list.outputs)}) {
    require(!ids->empty(), "{} is missing", role);
    require(std::ssize(*ids) <= limits::kPorts, "{}s number {}, and the limit is {}", role,
            ids->size(), limits::kPorts);
    for (const TensorId id : *ids) {
      const Tensor &port = tensorAt(list, id), &first = tensorAt(list, list.inputs.front());
      requireActivation(role, port.type);
      requireDType(role, port.type, DType::Bf16);
      require(std::ranges::count(*ids, id) == 1, "{} '{}' is listed twice", role, port.name);
      require(port.type.shape[0] == first.type.shape[0],
              "all inputs and outputs must have one batch size, but '{}' has {} and '{}' has {}",
              first.name, first.type.shape[0], port.name, port.type.shape[0]);
    }
  }
  for (const TensorId output : list.outputs)
    require(!list.tensors[output].type.isSplit, "the decoder's output must not be split");
}

} // namespace

std::optional<std::string> Pointwise::findViolation() const {
  const auto [first, second] = arguments;
  if (kind == PointwiseKind::Clip &&
      !(std::isfinite(first) && std::isfinite(second) && first <= second))
    return fmt::format("the bounds must be finite and in order, but are {} and {}", first, second);
  for (size_t index = 0; index < row().parameters().size(); ++index)
    if (!std::isfinite(arguments[index]))
      return fmt::format("{} must be finite, but is {}", row().parameters()[index].name,
                         arguments[index]);
  return std::nullopt;
}

int64_t rowCount(const Shape &shape) {
  return elementCount(std::span(shape).first(shape.size() - 1));
}

int64_t sizeInBytes(const TensorType &type) {
  Shape units = type.shape;
  int64_t unitBytes = type.dtype == DType::F32 ? sizeof(float) : sizeof(Bf16);
  if (type.dtype == DType::Bfp16 || type.dtype == DType::Bfp16Transposed) {
    unitBytes = sizeof(Bfp16Block);
    const size_t axisFromEnd = type.dtype == DType::Bfp16 ? 1 : 2;
    if (units.size() >= axisFromEnd) {
      int64_t &blocked = units[units.size() - axisFromEnd];
      blocked = ceilDiv(blocked, Bfp16Block::kValues);
    }
  }
  return elementCount(units) * unitBytes * type.parts();
}

std::optional<std::string> findViolation(const OpParams &params, std::span<const TensorType> inputs,
                                         std::span<const TensorType> constants,
                                         const TensorType &output) {
  try {
    checkOp(params, inputs, constants, output);
  } catch (const Error &violation) {
    return violation.what();
  }
  return std::nullopt;
}

void validate(const OpList &list) {
  require(std::ssize(list.ops) <= limits::kNodes, "the op list has {} ops, and the limit is {}",
          list.ops.size(), limits::kNodes);
  checkPorts(list);

  std::vector<bool> written(list.tensors.size()), checkedConstants(list.tensors.size());
  for (const TensorId input : list.inputs)
    written[input] = true;
  for (const Op &op : list.ops) {
    within(fmt::format("op '{}'", op.name),
           [&] { checkOpInList(list, op, written, checkedConstants); });
    written[op.output] = true;
  }
  for (const TensorId output : list.outputs)
    require(written[output] && std::ranges::count(list.inputs, output) == 0,
            "no op writes the decoder's output '{}'", list.tensors[output].name);
}

int64_t weightPartsUsed(const OpList &list, const Op &op) {
  return list.tensors[op.inputs[0]].type.parts();
}

bool isSiluAlreadyApplied(const OpList &list, const Op &op) {
  const auto *pointwise = std::get_if<Pointwise>(&op.params);
  if (!pointwise || pointwise->kind != PointwiseKind::Silu)
    return false;
  return std::ranges::any_of(list.ops, [&](const Op &producer) {
    const auto *norm = std::get_if<GroupNorm>(&producer.params);
    return norm && norm->silu && producer.output == op.inputs[0];
  });
}

} // namespace npuvae::ops
