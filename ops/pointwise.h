// The ops that work element by element, each declared by one row of a table. The importer, the
// dialects, meta.json and the references read the tables, and each back end switches over the kind.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace npuvae::ops {

enum class PointwiseKind : uint8_t {
  Relu,
  LeakyRelu,
  Elu,
  Clip,
  Tanh,
  Sigmoid,
  Silu,
  HardSwish,
  Gelu,
  GeluTanh,
  Reciprocal
};

/// In the order of the kind's `parameters`.
using PointwiseArguments = std::array<float, 2>;

struct PointwiseParameter {
  /// The attribute's name in ONNX, the IR and meta.json.
  std::string_view name;
  float onnxDefault;
};

struct PointwiseRow {
  PointwiseKind kind;
  /// In the IR and in reports.
  std::string_view name;
  /// In meta.json.
  std::string_view opType;
  /// The ONNX op that is just this function, with its parameters as attributes. May be empty.
  std::string_view onnxType;
  /// What it computes, in fp32.
  float (*function)(float x, PointwiseArguments arguments);
  /// Whether it takes an exponential or divides, which makes it several times as slow.
  bool isTranscendental;
  /// Unused ones have no name.
  std::array<PointwiseParameter, std::tuple_size_v<PointwiseArguments>> parameterSlots = {};

  std::span<const PointwiseParameter> parameters() const {
    return {parameterSlots.begin(),
            std::ranges::find(parameterSlots, std::string_view(), &PointwiseParameter::name)};
  }
};

// clang-format off
inline constexpr auto kPointwiseTable = std::to_array<PointwiseRow>({
    {PointwiseKind::Relu, "relu", "Relu_noqdq", "Relu",
     [](float x, PointwiseArguments) { return std::max(x, 0.0F); }, false},
    {PointwiseKind::LeakyRelu, "leaky_relu", "LeakyRelu_noqdq", "LeakyRelu",
     [](float x, PointwiseArguments a) { return x < 0 ? a[0] * x : x; }, false,
     {{{"alpha", 0.01F}}}},
    {PointwiseKind::Elu, "elu", "Elu_noqdq", "Elu",
     [](float x, PointwiseArguments a) { return x < 0 ? a[0] * std::expm1(x) : x; }, true,
     {{{"alpha", 1}}}},
    // ONNX gives the bounds as inputs.
    {PointwiseKind::Clip, "clip", "Clip_noqdq", "",
     [](float x, PointwiseArguments a) { return std::clamp(x, a[0], a[1]); }, false,
     {{{"min"}, {"max"}}}},
    {PointwiseKind::Tanh, "tanh", "Tanh_noqdq", "Tanh",
     [](float x, PointwiseArguments) { return std::tanh(x); }, true},
    {PointwiseKind::Sigmoid, "sigmoid", "Sigmoid_noqdq", "Sigmoid",
     [](float x, PointwiseArguments) { return 1 / (1 + std::exp(-x)); }, true},
    {PointwiseKind::Silu, "silu", "SILU_noqdq", "",
     [](float x, PointwiseArguments) { return x / (1 + std::exp(-x)); }, true},
    {PointwiseKind::HardSwish, "hard_swish", "HardSwish_noqdq", "HardSwish",
     [](float x, PointwiseArguments) { return x * (std::clamp(x + 3, 0.0F, 6.0F) / 6); }, false},
    // ONNX chooses between these two by an attribute. Both are written so that nothing cancels far
    // below zero.
    {PointwiseKind::Gelu, "gelu", "Gelu_noqdq", "",
     [](float x, PointwiseArguments) {
       return static_cast<float>(x * std::erfc(-x / std::numbers::sqrt2) / 2);
     }, true},
    {PointwiseKind::GeluTanh, "gelu_tanh", "GeluTanh_noqdq", "",
     [](float x, PointwiseArguments) {
       const double inner = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
       return static_cast<float>(x / (1 + std::exp(-2 * inner)));
     }, true},
    // In ONNX it may be part of a norm, so it comes in as a power.
    {PointwiseKind::Reciprocal, "reciprocal", "Reciprocal_noqdq", "",
     [](float x, PointwiseArguments) { return 1 / x; }, true},
});
// clang-format on

/// All are commutative, which lets fusion continue the work of either operand.
enum class BinaryKind : uint8_t { Add, Mul };

struct BinaryRow {
  BinaryKind kind;
  std::string_view name;
  std::string_view opType;
  float (*function)(float left, float right);
};

inline constexpr auto kBinaryTable = std::to_array<BinaryRow>({
    {BinaryKind::Add, "add", "ElwAdd_noqdq", [](float a, float b) { return a + b; }},
    {BinaryKind::Mul, "mul", "ElwMul_noqdq", [](float a, float b) { return a * b; }},
});

/// The row whose `field` is `value`, or null.
template <typename Row, size_t Rows>
const Row *findRow(const std::array<Row, Rows> &table, std::string_view Row::*field,
                   std::string_view value) {
  const auto *row = std::ranges::find(table, value, field);
  return value.empty() || row == table.end() ? nullptr : row;
}

consteval bool isInOrderOfKinds(const auto &table) {
  size_t index = 0;
  return std::ranges::all_of(
      table, [&](const auto &row) { return static_cast<size_t>(row.kind) == index++; });
}
static_assert(isInOrderOfKinds(kPointwiseTable) && isInOrderOfKinds(kBinaryTable));

/// A function of one BF16 tensor. SiLU after a GroupNorm with `silu` only converts: that pair
/// applies SiLU once.
struct Pointwise {
  PointwiseKind kind;
  PointwiseArguments arguments = {};

  const PointwiseRow &row() const { return kPointwiseTable.at(static_cast<size_t>(kind)); }
  float operator()(float x) const { return row().function(x, arguments); }

  /// The rule that the arguments break, if any.
  std::optional<std::string> findViolation() const;
};

/// A function of two BF16 tensors of one shape.
struct Binary {
  BinaryKind kind;

  const BinaryRow &row() const { return kBinaryTable.at(static_cast<size_t>(kind)); }
};

} // namespace npuvae::ops
