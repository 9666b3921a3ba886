// Ops that work element by element.
#include "compiler/import/onnx/node.h"

#include <fmt/ranges.h>

#include <cmath>
#include <limits>

namespace npuvae::importer {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

int64_t truncate(double value) {
  if (!(std::abs(value) < 0x1p63))
    throw Error("{} has no integer value", value);
  return static_cast<int64_t>(value);
}

/// Integer division is undefined for some operands.
void checkDivision(int64_t dividend, int64_t divisor) {
  if (divisor == 0 || (divisor == -1 && dividend == std::numeric_limits<int64_t>::min()))
    throw Error("it divides the integer {} by {}", dividend, divisor);
}

Tensor negate(Node &node, const Tensor &tensor) {
  return std::holds_alternative<Integers>(tensor) ? node.mul(tensor, Integers::filled({}, -1))
                                                  : node.scale(tensor, -1);
}

/// All floating-point types are fp32 here, so a cast between them changes nothing.
Tensor cast(Node &node, const Tensor &tensor, ElementKind kind) {
  if (kind == ElementKind::Float)
    return node.reshape(toFloats(tensor), shapeOf(tensor));
  if (kind == ElementKind::Integer && std::holds_alternative<Integers>(tensor))
    return tensor;
  return withKnown(tensor, [&](const auto &array) {
    return mapElements(array, [&](auto value) -> int64_t {
      return kind == ElementKind::Boolean ? value != 0 : truncate(value);
    });
  });
}

void importCast(Node &node) {
  node.dismissAttributes({"saturate", "round_mode"}); // They concern 8-bit floats.
  const auto type = node.attribute<int64_t>("to");
  if (type == kUint8DataType && isActivation(node.input(0)))
    return node.setOutput(node.unary<nn::ToUint8Op>(node.input(0)));
  const ElementKind kind = elementKind(type);
  node.setOutput(cast(node, node.input(0), kind));
}

void importCastLike(Node &node) {
  node.dismissAttributes({"saturate", "round_mode"});
  const bool toIntegers = std::holds_alternative<Integers>(node.input(1));
  node.setOutput(cast(node, node.input(0), toIntegers ? ElementKind::Integer : ElementKind::Float));
}

/// Applies `fold` to a constant, and raises an activation to `exponent`, which does the same.
Tensor power(Node &node, const Tensor &base, float exponent, float (*fold)(float)) {
  if (isActivation(base))
    return node.unary<nn::PowOp>(base, exponent);
  return mapElements(std::get<Floats>(toFloats(base)), fold);
}

Tensor reciprocal(Node &node, const Tensor &tensor) {
  return power(node, tensor, -1, [](float x) { return 1 / x; });
}

void importSqrt(Node &node) {
  node.setOutput(power(node, node.input(0), 0.5F, [](float x) { return std::sqrt(x); }));
}

void importDiv(Node &node) {
  const Tensor dividend = node.input(0), divisor = node.input(1);
  if (isActivation(dividend) || isActivation(divisor))
    return node.setOutput(node.mul(dividend, reciprocal(node, divisor)));
  node.setOutput(foldElementwise(dividend, divisor, []<typename T>(T left, T right) {
    if constexpr (std::is_integral_v<T>)
      checkDivision(left, right);
    return left / right;
  }));
}

/// The remainder has the sign of the divisor, or with `fmod` that of the dividend.
void importMod(Node &node) {
  const bool truncates = node.integer("fmod", 0) != 0;
  node.setOutput(foldElementwise(node.input(0), node.input(1), [&]<typename T>(T left, T right) {
    T rest = 0;
    if constexpr (std::is_integral_v<T>) {
      checkDivision(left, right);
      rest = left % right;
    } else {
      rest = std::fmod(left, right);
    }
    return !truncates && rest != 0 && (rest < 0) != (right < 0) ? rest + right : rest;
  }));
}

void importPow(Node &node) {
  const Tensor base = node.input(0);
  if (isActivation(base))
    return node.setOutput(node.unary<nn::PowOp>(base, node.scalarInput(1)));
  const Tensor result = foldElementwise(toFloats(base), toFloats(node.input(1)),
                                        [](auto x, auto y) { return std::pow(x, y); });
  const bool isInteger = std::holds_alternative<Integers>(base);
  node.setOutput(isInteger ? cast(node, result, ElementKind::Integer) : result);
}

void importFloor(Node &node) {
  node.setOutput(mapElements(node.floatsInput(0), [](float x) { return std::floor(x); }));
}

void importRound(Node &node) {
  if (const Tensor input = node.input(0); isActivation(input))
    return node.setOutput(node.unary<nn::RoundOp>(input));
  node.setOutput(mapElements(node.floatsInput(0), [](float x) { return std::nearbyint(x); }));
}

void importEqual(Node &node) {
  const Tensor equal = foldElementwise(node.input(0), node.input(1), std::equal_to());
  node.setOutput(cast(node, equal, ElementKind::Boolean));
}

void importWhere(Node &node) {
  const Integers condition = node.integersInput(0);
  node.setOutput(withKnown(node.input(1), node.input(2), [&](const auto &yes, const auto &no) {
    const Shape shape =
        broadcastShapes(condition.shape(), broadcastShapes(yes.shape(), no.shape()));
    const auto chosen = yes.broadcast(shape).toVector();
    auto values = no.broadcast(shape).toVector();
    condition.broadcast(shape).forEach([&](int64_t index, int64_t holds) {
      if (holds)
        values[index] = chosen[index];
    });
    return compiler::Array(shape, std::move(values));
  }));
}

void importClip(Node &node) {
  node.setOutput(node.clip(node.input(0), node.hasInput(1) ? node.scalarInput(1) : -kInfinity,
                           node.hasInput(2) ? node.scalarInput(2) : kInfinity));
}

/// The greater or the lesser of an activation and anything else.
Tensor extremum(Node &node, const Tensor &x, const Tensor &other, bool isMax) {
  const auto *bounds = std::get_if<Floats>(&other);
  if (bounds && bounds->size() == 1) {
    const float bound = bounds->front();
    return node.reshape(node.clip(x, isMax ? bound : -kInfinity, isMax ? kInfinity : bound),
                        broadcastShapes(shapeOf(x), shapeOf(other)));
  }
  const Tensor excess = node.add(other, negate(node, x));
  return node.add(x, node.clip(excess, isMax ? 0 : -kInfinity, isMax ? kInfinity : 0));
}

template <bool IsMax>
void importExtremum(Node &node) {
  std::vector<Tensor> operands = node.inputs();
  // The constants fold into one bound.
  std::ranges::partition(operands, std::not_fn(isActivation));
  Tensor result = operands.front();
  for (const Tensor &next : llvm::drop_begin(operands))
    result = isActivation(next) ? extremum(node, next, result, IsMax)
                                : foldElementwise(result, next, [](auto left, auto right) {
                                    return IsMax ? std::max(left, right) : std::min(left, right);
                                  });
  node.setOutput(result);
}

/// x + (slope - 1) * min(x, 0), which the array does in one sweep.
void importPRelu(Node &node) {
  const Tensor input = node.input(0);
  const Floats slope = node.floatsInput(1);
  if (broadcastShapes(shapeOf(input), slope.shape()) != shapeOf(input))
    throw Error("slopes of shape {} do not fit shape {}", slope.shape(), shapeOf(input));
  if (slope.size() > 0 && isAll(slope, slope.front()))
    return node.setOutput(node.pointwise(input, {ops::PointwiseKind::LeakyRelu, {slope.front()}}));
  const Tensor excess = node.add(slope, Floats::filled({}, -1));
  node.setOutput(node.add(node.mul(node.clip(input, -kInfinity, 0), excess), input));
}

void importExp(Node &node) {
  if (const Tensor input = node.input(0); isActivation(input))
    return node.setOutput(node.unary<nn::ExpOp>(input));
  node.setOutput(mapElements(node.floatsInput(0), [](float x) { return std::exp(x); }));
}

void importPointwise(Node &node) {
  ops::Pointwise function{
      findRow(ops::kPointwiseTable, &ops::PointwiseRow::onnxType, node.type())->kind};
  for (auto [parameter, value] : llvm::zip(function.row().parameters(), function.arguments))
    value = node.real(std::string(parameter.name), parameter.onnxDefault);
  node.setOutput(node.pointwise(node.input(0), function));
}

void importHardSigmoid(Node &node) {
  const float alpha = node.real("alpha", 0.2F), beta = node.real("beta", 0.5F);
  node.setOutput(node.hardSigmoid(node.input(0), alpha, beta));
}

void importGelu(Node &node) {
  const std::string form = node.text("approximate", "none");
  if (form != "none" && form != "tanh")
    throw Error("approximate is \"{}\", and must be \"none\" or \"tanh\"", form);
  using Kind = ops::PointwiseKind;
  node.setOutput(node.pointwise(node.input(0), {form == "tanh" ? Kind::GeluTanh : Kind::Gelu}));
}

/// ONNX Runtime's optimizer writes GELU with a bias that is added first.
template <ops::PointwiseKind Kind>
void importBiasedGelu(Node &node) {
  const Tensor input = node.hasInput(1) ? node.add(node.input(0), node.input(1)) : node.input(0);
  node.setOutput(node.pointwise(input, {Kind}));
}

/// x * sigmoid(alpha * x). ONNX Runtime's optimizer writes SiLU as a QuickGelu with alpha 1.
void importSwish(Node &node, float usualAlpha) {
  const float alpha = node.real("alpha", usualAlpha);
  const Tensor input = node.input(0);
  node.setOutput(
      node.mul(input, node.pointwise(node.scale(input, alpha), {ops::PointwiseKind::Sigmoid})));
}

} // namespace

void addArithmeticImporters(NodeImporters &importers) {
  for (const ops::PointwiseRow &row : ops::kPointwiseTable)
    if (!row.onnxType.empty())
      importers[row.onnxType] = importPointwise;
  importers["Add"] = [](Node &node) { node.setOutput(node.add(node.input(0), node.input(1))); };
  importers["Mul"] = [](Node &node) { node.setOutput(node.mul(node.input(0), node.input(1))); };
  importers["Neg"] = [](Node &node) { node.setOutput(negate(node, node.input(0))); };
  importers["Sub"] = [](Node &node) {
    node.setOutput(node.add(node.input(0), negate(node, node.input(1))));
  };
  importers["Cast"] = importCast;
  importers["CastLike"] = importCastLike;
  importers["Clip"] = importClip;
  importers["Div"] = importDiv;
  importers["Equal"] = importEqual;
  importers["Exp"] = importExp;
  importers["Floor"] = importFloor;
  importers["Gelu"] = importGelu;
  importers["HardSigmoid"] = importHardSigmoid;
  importers["Max"] = importExtremum<true>;
  importers["Min"] = importExtremum<false>;
  importers["Mod"] = importMod;
  importers["PRelu"] = importPRelu;
  importers["Pow"] = importPow;
  importers["Reciprocal"] = [](Node &node) { node.setOutput(reciprocal(node, node.input(0))); };
  importers["Round"] = importRound;
  importers["Sqrt"] = importSqrt;
  importers["Swish"] = [](Node &node) { importSwish(node, 1); };
  importers["Where"] = importWhere;
  importers["com.microsoft.BiasAdd"] = [](Node &node) {
    node.setOutput(node.add(node.add(node.input(0), node.input(1)), node.input(2)));
  };
  importers["com.microsoft.BiasGelu"] = importBiasedGelu<ops::PointwiseKind::Gelu>;
  importers["com.microsoft.FastGelu"] = importBiasedGelu<ops::PointwiseKind::GeluTanh>;
  importers["com.microsoft.Gelu"] = importGelu;
  importers["com.microsoft.QuickGelu"] = [](Node &node) { importSwish(node, 1.702F); };
}

} // namespace npuvae::importer
