#include "meta/dd/op_spelling.h"

#include "ops/conv_geometry.h"
#include "support/error.h"
#include "support/parse_number.h"

#include <algorithm>

namespace npuvae::meta {
namespace {

struct OpType {
  std::string_view name;
  ops::OpParams params;
};

constexpr std::string_view kPointwiseConv = "Conv1x1_noqdq";
constexpr std::string_view kTransposingMatMul = "MatMul_Transpose_noqdq";

/// Where an op has two spellings, the general one comes first.
const auto kOpTypes = std::to_array<OpType>({
    {"BF16_to_BFP16", ops::Convert{}},
    {"IConv_noqdq", ops::Conv{}},
    {kPointwiseConv, ops::Conv{}},
    {"GroupNorm_noqdq", ops::GroupNorm{}},
    {"PixelNorm_noqdq", ops::PixelNorm{}},
    {"LinearAttention_noqdq", ops::LinearAttention{}},
    {"Affine_noqdq", ops::Affine{}},
    {"MatMul_noqdq", ops::MatMul{}},
    {kTransposingMatMul, ops::MatMul{}},
    {"ActMatmul_noqdq", ops::ActMatmul{}},
    {"Softmax_noqdq", ops::Softmax{}},
    {"NNI_noqdq", ops::Upsample{}},
    {"DepthToSpace_noqdq", ops::DepthToSpace{}},
    {"GatherPixels_noqdq", ops::GatherPixels{}},
    {"Exp_noqdq", ops::Exp{}},
});
// Two ops have two spellings, and Pointwise and Binary have theirs in their own tables.
static_assert(std::tuple_size_v<decltype(kOpTypes)> == std::variant_size_v<ops::OpParams>,
              "an op lacks a spelling");

Attribute integers(const std::vector<int64_t> &values) {
  Attribute attribute{"int"};
  for (const int64_t value : values)
    attribute.values.push_back(std::to_string(value));
  return attribute;
}

/// Widened to double, as AMD's tools print it.
Attribute real(float value) {
  return {"float", {fmt::format("{}", double{value})}};
}

template <typename Number>
std::optional<std::vector<Number>> parseAll(const std::vector<std::string> &texts) {
  std::vector<Number> numbers;
  for (const std::string &text : texts) {
    const std::optional<Number> number = parseNumber<Number>(text);
    if (!number)
      return std::nullopt;
    numbers.push_back(*number);
  }
  return numbers;
}

template <typename Number>
Number numberAt(const OpEntry &entry, const std::string &name) {
  const auto found = entry.attributes.find(name);
  if (found == entry.attributes.end())
    throw Error("the attribute \"{}\" is missing", name);
  const auto numbers = parseAll<Number>(found->second.values);
  if (!numbers || numbers->size() != 1)
    throw Error("the attribute \"{}\" must hold one {}", name,
                std::is_integral_v<Number> ? "integer" : "number");
  return numbers->front();
}

template <size_t Count>
std::optional<std::array<int64_t, Count>> findIntegers(const OpEntry &entry,
                                                       const std::string &name) {
  const auto found = entry.attributes.find(name);
  if (found == entry.attributes.end())
    return std::nullopt;
  const auto numbers = parseAll<int64_t>(found->second.values);
  if (!numbers || numbers->size() != Count)
    throw Error("the attribute \"{}\" must hold {} integers", name, Count);
  std::array<int64_t, Count> values{};
  std::ranges::copy(*numbers, values.begin());
  return values;
}

ops::IndexRuns runsAt(const OpEntry &entry, const std::string &name) {
  const auto found = entry.attributes.find(name);
  const auto numbers =
      found == entry.attributes.end() ? std::nullopt : parseAll<int64_t>(found->second.values);
  if (!numbers)
    throw Error("the attribute \"{}\" must hold integers", name);
  return ops::IndexRuns::fromNumbers(*numbers);
}

ops::Conv parseConv(const OpEntry &entry) {
  ops::Conv conv{.pads = findIntegers<4>(entry, "pads")};
  conv.strides = findIntegers<2>(entry, "strides").value_or(conv.strides);
  conv.dilations = findIntegers<2>(entry, "dilations").value_or(conv.dilations);
  if (entry.attributes.contains("groups"))
    conv.groups = numberAt<int64_t>(entry, "groups");
  return conv;
}

Attributes convAttributes(const ops::Conv &conv, const Shape &weights) {
  const auto geometry = ops::ConvGeometry::of(conv, weights);
  const ops::ConvAxis &down = geometry.down, &across = geometry.across;
  return {{"strides", integers({down.stride, across.stride})},
          {"dilations", integers({conv.dilations[0], conv.dilations[1]})},
          {"pads", integers({down.padBefore, across.padBefore, down.padAfter, across.padAfter})},
          {"groups", integers({conv.groups})}};
}

template <typename Number>
bool sameNumbers(const Attribute &left, const Attribute &right) {
  const auto numbers = parseAll<Number>(left.values);
  return numbers && numbers == parseAll<Number>(right.values);
}

} // namespace

std::string spellDType(const ops::TensorType &type) {
  const std::string name = type.dtype == ops::DType::F32    ? "float"
                           : type.dtype == ops::DType::Bf16 ? "bfloat16"
                                                            : "bfp16ebs8";
  return type.isSplit ? name + "x2" : name;
}

ops::TensorType parseDType(const std::string &spelling) {
  using enum ops::DType;
  for (const ops::TensorType &type : std::initializer_list<ops::TensorType>{
           {F32}, {Bf16}, {Bfp16}, {Bf16, {}, true}, {Bfp16, {}, true}})
    if (spelling == spellDType(type))
      return type;
  throw Error("the dtype \"{}\" is not supported; use float, bfloat16, bfloat16x2, bfp16ebs8 or "
              "bfp16ebs8x2",
              spelling);
}

std::string spellType(const ops::OpList &list, const ops::Op &op) {
  if (std::holds_alternative<ops::Conv>(op.params) && ops::geometryOf(list, op).isPlain(1))
    return std::string(kPointwiseConv);
  if (std::holds_alternative<ops::MatMul>(op.params) &&
      list.tensors[op.output].type.dtype == ops::DType::Bfp16Transposed)
    return std::string(kTransposingMatMul);
  if (const auto *pointwise = std::get_if<ops::Pointwise>(&op.params))
    return std::string(pointwise->row().opType);
  if (const auto *binary = std::get_if<ops::Binary>(&op.params))
    return std::string(binary->row().opType);
  const auto kind = [](const OpType &type) { return type.params.index(); };
  return std::string(std::ranges::find(kOpTypes, op.params.index(), kind)->name);
}

Attributes spellAttributes(const ops::OpList &list, const ops::Op &op) {
  Attributes attributes = spellAllAttributes(list, op);
  if (const auto *conv = std::get_if<ops::Conv>(&op.params)) {
    const Shape &weights = list.tensors[op.constants[0]].type.shape;
    Attributes defaults = convAttributes({}, weights);
    defaults["pads"] = convAttributes({.dilations = conv->dilations}, weights)["pads"];
    for (const auto &[name, value] : defaults)
      if (attributes[name] == value)
        attributes.erase(name);
  }
  return attributes;
}

Attributes spellAllAttributes(const ops::OpList &list, const ops::Op &op) {
  if (const auto *norm = std::get_if<ops::GroupNorm>(&op.params))
    return {{"epsilon", real(norm->epsilon)},
            {"groups", integers({norm->groups})},
            {"activation", integers({norm->silu ? 1 : 0})},
            {"channels_last", integers({1})}};
  if (const auto *norm = std::get_if<ops::PixelNorm>(&op.params))
    return {{"epsilon", real(norm->epsilon)}, {"centers", integers({norm->centers ? 1 : 0})}};
  if (const auto *pointwise = std::get_if<ops::Pointwise>(&op.params)) {
    Attributes attributes;
    for (size_t index = 0; const ops::PointwiseParameter &parameter : pointwise->row().parameters())
      attributes[std::string(parameter.name)] = real(pointwise->arguments[index++]);
    return attributes;
  }
  if (const auto *attention = std::get_if<ops::LinearAttention>(&op.params))
    return {{"epsilon", real(attention->epsilon)}, {"heads", integers({attention->heads})}};
  if (const auto *block = std::get_if<ops::DepthToSpace>(&op.params))
    return {{"block_height", integers({block->blockHeight})},
            {"block_width", integers({block->blockWidth})}};
  if (const auto *gather = std::get_if<ops::GatherPixels>(&op.params))
    return {{"rows", integers(gather->rows.numbers())},
            {"columns", integers(gather->columns.numbers())}};

  const auto *conv = std::get_if<ops::Conv>(&op.params);
  Attributes attributes;
  if (conv)
    attributes = convAttributes(*conv, list.tensors[op.constants[0]].type.shape);
  if (conv || std::holds_alternative<ops::MatMul>(op.params))
    attributes["input_shape"] = integers(list.tensors[op.inputs[0]].type.shape);
  return attributes;
}

ops::OpParams parseOp(const OpEntry &entry) {
  if (const auto *row = findRow(ops::kPointwiseTable, &ops::PointwiseRow::opType, entry.type)) {
    ops::Pointwise pointwise{row->kind};
    for (size_t index = 0; const ops::PointwiseParameter &parameter : row->parameters())
      pointwise.arguments[index++] = numberAt<float>(entry, std::string(parameter.name));
    return pointwise;
  }
  if (const auto *row = findRow(ops::kBinaryTable, &ops::BinaryRow::opType, entry.type))
    return ops::Binary{row->kind};
  const auto *type = std::ranges::find(kOpTypes, entry.type, &OpType::name);
  if (type == kOpTypes.end())
    throw Error("the op type \"{}\" is not supported", entry.type);
  if (std::holds_alternative<ops::GroupNorm>(type->params))
    return ops::GroupNorm{numberAt<int64_t>(entry, "groups"), numberAt<float>(entry, "epsilon"),
                          numberAt<int64_t>(entry, "activation") == 1};
  if (std::holds_alternative<ops::PixelNorm>(type->params))
    return ops::PixelNorm{numberAt<float>(entry, "epsilon"),
                          numberAt<int64_t>(entry, "centers") == 1};
  if (std::holds_alternative<ops::LinearAttention>(type->params))
    return ops::LinearAttention{numberAt<int64_t>(entry, "heads"),
                                numberAt<float>(entry, "epsilon")};
  if (std::holds_alternative<ops::Conv>(type->params))
    return parseConv(entry);
  if (std::holds_alternative<ops::DepthToSpace>(type->params))
    return ops::DepthToSpace{numberAt<int64_t>(entry, "block_height"),
                             numberAt<int64_t>(entry, "block_width")};
  if (std::holds_alternative<ops::GatherPixels>(type->params))
    return ops::GatherPixels{runsAt(entry, "rows"), runsAt(entry, "columns")};
  return type->params;
}

bool blocksAreTransposed(const OpEntry &entry, Role role) {
  return entry.type == kTransposingMatMul ||
         (role == Role::Constant && entry.type == "MatMul_noqdq");
}

bool sameValue(const Attribute &left, const Attribute &right) {
  if (left.type != right.type)
    return false;
  return left.values == right.values || (left.type == "int" && sameNumbers<int64_t>(left, right)) ||
         (left.type == "float" && sameNumbers<float>(left, right));
}

} // namespace npuvae::meta
