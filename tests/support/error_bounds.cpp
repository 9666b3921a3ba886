#include "tests/support/error_bounds.h"

#include "ops/bfp16.h"
#include "ops/op_rules.h"
#include "support/error.h"
#include "support/overloaded.h"

#include <algorithm>
#include <cmath>

namespace npuvae::test {
namespace {

using reference::FloatTensor;

/// The relative error of an fp32 exp, tanh or quotient, with room for a rounded argument.
constexpr float kFunctionError = 0x1p-17F;
constexpr float kSiluMinimumAt = -1.2784645F;

template <typename Function>
FloatTensor zip(FloatTensor left, const FloatTensor &right, Function function) {
  std::ranges::transform(left.values, right.values, left.values.begin(), function);
  return left;
}

FloatTensor sumOf(const FloatTensor &left, const FloatTensor &right) {
  return zip(left, right, std::plus());
}

FloatTensor siluOf(const FloatTensor &input) {
  return reference::pointwise({ops::PointwiseKind::Silu}, input);
}

FloatTensor middle(const Bounds &bounds) {
  return zip(bounds.low, bounds.high, [](float low, float high) { return (low + high) / 2; });
}

FloatTensor radius(const Bounds &bounds) {
  return zip(bounds.low, bounds.high, [](float low, float high) { return (high - low) / 2; });
}

FloatTensor magnitude(const Bounds &bounds, float factor = 1) {
  return zip(bounds.low, bounds.high,
             [=](float low, float high) { return factor * std::max(-low, high); });
}

Bounds around(const FloatTensor &center, const FloatTensor &error) {
  return {zip(center, error, std::minus()), zip(center, error, std::plus())};
}

Bounds widened(Bounds bounds, float ulps, float absolute) {
  const auto error = [=](float value) {
    const float ulp = value == 0 ? 0 : std::ldexp(1.0F, std::ilogb(value) - 7);
    return ulps * ulp + kFunctionError * std::abs(value) + absolute;
  };
  for (float &low : bounds.low.values)
    low -= error(low);
  for (float &high : bounds.high.values)
    high += error(high);
  return bounds;
}

/// SiLU falls to its one minimum and then rises.
Bounds siluOver(const Bounds &input) {
  const FloatTensor nearestMinimum = zip(input.low, input.high, [](float low, float high) {
    return std::clamp(kSiluMinimumAt, low, high);
  });
  return {siluOf(nearestMinimum), zip(siluOf(input.low), siluOf(input.high), std::ranges::max)};
}

/// Each block's exponent lies between those of the smallest and the largest values it may hold.
void roundBlockToBfp16(std::span<float> low, std::span<float> high) {
  std::array<float, Bfp16Block::kValues> smallest{};
  for (size_t i = 0; i < low.size(); ++i)
    smallest[i] = std::clamp(0.0F, low[i], high[i]);
  const auto exponentOf = [](std::span<const float> values) -> int {
    return encodeBfp16Rows(values, std::ssize(values))[0].exponent;
  };
  const int first = exponentOf(smallest), last = std::max(exponentOf(low), exponentOf(high));

  for (size_t i = 0; i < low.size(); ++i) {
    double least = INFINITY, most = -INFINITY;
    for (int exponent = first; exponent <= last; ++exponent) {
      const double step = std::ldexp(1.0, exponent - Bfp16Block::kBias);
      least = std::min(least, std::nearbyint(low[i] / step) * step);
      most = std::max(most, std::nearbyint(high[i] / step) * step);
    }
    low[i] = static_cast<float>(least);
    high[i] = static_cast<float>(most);
  }
}

Bounds roundRowsToBfp16(Bounds bounds) {
  const int64_t channels = bounds.low.channels();
  for (int64_t row = 0; row < std::ssize(bounds.low.values); row += channels) {
    for (int64_t first = 0; first < channels; first += Bfp16Block::kValues) {
      const size_t count = std::min<int64_t>(Bfp16Block::kValues, channels - first);
      roundBlockToBfp16({&bounds.low.values[row + first], count},
                        {&bounds.high.values[row + first], count});
    }
  }
  return bounds;
}

Bounds transposed(const Bounds &bounds) {
  return {reference::transpose(bounds.low), reference::transpose(bounds.high)};
}

Bounds roundToType(const Bounds &computed, const ops::TensorType &type) {
  const ops::TensorType bf16{ops::DType::Bf16, type.shape};
  Bounds bounds{reference::roundToType(computed.low, bf16),
                reference::roundToType(computed.high, bf16)};
  if (type.dtype == ops::DType::Bfp16)
    return roundRowsToBfp16(std::move(bounds));
  if (type.dtype == ops::DType::Bfp16Transposed)
    return transposed(roundRowsToBfp16(transposed(bounds)));
  return bounds;
}

/// Bounds what one op computes, before rounding.
struct OpBounder {
  const ops::OpList &list;
  const ops::Op &op;
  /// The inputs, then the constants.
  const std::vector<Bounds> &operands;
  const Tolerance &tolerance;
  ThreadPool &pool;

  Bounds bound() const {
    return std::visit(Overloaded{
                          [&](ops::Conv) { return sumOfProducts(); },
                          [&](ops::MatMul) { return sumOfProducts(); },
                          [&](ops::ActMatmul) { return sumOfProducts(); },
                          [&](ops::Affine) { return sumOfProducts(tolerance.scaleError); },
                          [&](const ops::GroupNorm &norm) { return groupNorm(norm); },
                          [&](const ops::PixelNorm &norm) { return pixelNorm(norm); },
                          [&](const ops::Pointwise &function) { return pointwise(function); },
                          [&](ops::Binary function) { return binary(function); },
                          [&](ops::Softmax) { return nearExact(tolerance.softmaxUlps); },
                          [&](const auto &) { return rising(); },
                      },
                      op.params);
  }

  FloatTensor compute(std::vector<FloatTensor> values) const {
    return reference::computeOp(list, op, std::move(values), pool);
  }

  template <typename Pick>
  FloatTensor computeAt(Pick pick) const {
    std::vector<FloatTensor> values(operands.size());
    std::ranges::transform(operands, values.begin(), pick);
    return compute(std::move(values));
  }

  const FloatTensor &certainInput() const {
    if (operands[0].low.values != operands[0].high.values)
      throw Error("cannot bound op '{}', whose input is uncertain", op.name);
    return operands[0].low;
  }

  Bounds nearExact(float ulps) const {
    const FloatTensor exact = compute({certainInput()});
    return widened({exact, exact}, ulps, tolerance.underflow);
  }

  Bounds pointwise(const ops::Pointwise &function) const {
    using enum ops::PointwiseKind;
    if (function.kind == Silu)
      return ops::isSiluAlreadyApplied(list, op) ? operands[0] : silu(operands[0]);
    if (function.kind == Tanh)
      return widened(rising(), tolerance.tanhUlps, tolerance.underflow);
    return function.kind == Relu || function.kind == Clip ? rising()
                                                          : nearExact(tolerance.activationUlps);
  }

  /// The first operand is certain, so the extremes lie at the ends of the second.
  Bounds binary(ops::Binary function) const {
    if (function.kind == ops::BinaryKind::Add)
      return rising();
    const FloatTensor one = compute({certainInput(), operands[1].low}),
                      other = compute({certainInput(), operands[1].high});
    return {zip(one, other, std::ranges::min), zip(one, other, std::ranges::max)};
  }

  /// For an op that never falls when an operand rises.
  Bounds rising() const { return {computeAt(&Bounds::low), computeAt(&Bounds::high)}; }

  Bounds silu(const Bounds &input) const {
    return widened(siluOver(input), tolerance.siluUlps, tolerance.underflow);
  }

  Bounds sumOfProducts(float factorError = 0) const {
    const Bounds &left = operands[0], &right = operands[1];
    const FloatTensor leftError =
        sumOf(radius(left), magnitude(left, tolerance.sumError + factorError));
    const FloatTensor error =
        op.constants.empty()
            ? sumOf(compute({leftError, magnitude(right)}),
                    compute({magnitude(left), radius(right)}))
            : compute({leftError, magnitude(right), magnitude(operands[2], tolerance.sumError)});
    return around(computeAt(middle), error);
  }

  /// The terms of (x - mean) / deviation * gamma + beta count as a sum of products.
  Bounds groupNorm(const ops::GroupNorm &norm) const {
    const FloatTensor &input = certainInput();
    const std::vector<reference::Moments> moments = reference::groupMoments(input, norm.groups);
    const int64_t perImage = std::ssize(input.values) / input.shape[0];
    const int64_t width = input.channels() / norm.groups;
    FloatTensor terms = input;
    for (int64_t i = 0; i < std::ssize(terms.values); ++i) {
      const auto [mean, variance] =
          moments[i / perImage * norm.groups + i % input.channels() / width];
      const double x = input.values[i], deviation = std::sqrt(variance + norm.epsilon);
      terms.values[i] =
          static_cast<float>(tolerance.sumError * (1 + (std::abs(x) + std::abs(mean)) / deviation) +
                             tolerance.scaleError * std::abs(x - mean) / deviation);
    }
    const Bounds &gamma = operands[1], &beta = operands[2];
    const Bounds normal = widened(
        around(reference::groupNorm(input, gamma.low, beta.low, norm.groups, norm.epsilon),
               reference::affine(terms, magnitude(gamma), magnitude(beta, tolerance.sumError))),
        tolerance.groupNormUlps, 0);
    return norm.silu ? silu(normal) : normal;
  }

  /// The variance may be the mean square less the squared mean, each a sum of products.
  Bounds pixelNorm(const ops::PixelNorm &norm) const {
    const FloatTensor &input = certainInput();
    const int64_t channels = input.channels();
    const std::vector<reference::Moments> moments =
        reference::groupMoments({{ops::rowCount(input.shape), 1, channels}, input.values}, 1);
    const FloatTensor exact = compute({input});
    FloatTensor error = exact;
    for (int64_t i = 0; i < std::ssize(error.values); ++i) {
      const auto [mean, variance] = moments[i / channels];
      const double excess = norm.centers ? (variance + mean * mean) / (variance + norm.epsilon) : 0;
      error.values[i] =
          static_cast<float>(std::abs(exact.values[i]) *
                                 (tolerance.inverseRootError + tolerance.sumError * (1 + excess)) +
                             tolerance.sumError * std::sqrt(excess));
    }
    return around(exact, error);
  }
};

} // namespace

Bounds boundOutput(const ops::OpList &list, std::span<const Bf16> input, const Tolerance &tolerance,
                   ThreadPool &pool) {
  std::vector<Bounds> bounds(list.tensors.size());
  const FloatTensor exactInput = reference::widen(list.tensors[list.inputs[0]].type.shape, input);
  bounds[list.inputs[0]] = {exactInput, exactInput};
  for (const ops::Op &op : list.ops) {
    std::vector<Bounds> operands;
    operands.reserve(op.inputs.size() + op.constants.size());
    for (const ops::TensorId id : op.inputs)
      operands.push_back(bounds[id]);
    for (const FloatTensor &constant : reference::decodeConstants(list, op))
      operands.push_back({constant, constant});
    bounds[op.output] = roundToType(OpBounder{list, op, operands, tolerance, pool}.bound(),
                                    list.tensors[op.output].type);
  }
  return bounds[list.outputs[0]];
}

} // namespace npuvae::test
