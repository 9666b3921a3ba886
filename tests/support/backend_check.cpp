#include "tests/support/backend_check.h"

#include "ops/op_rules.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace npuvae::test {
namespace {

using reference::FloatTensor;

Shape positionOf(int64_t index, Shape shape) {
  for (size_t axis = shape.size(); axis-- > 0;)
    index /= std::exchange(shape[axis], index % shape[axis]);
  return shape;
}

std::string findOutliers(const FloatTensor &actual, const Bounds &bounds) {
  constexpr int kShown = 5;
  std::string shown;
  int64_t count = 0;
  for (int64_t i = 0; i < std::ssize(actual.values); ++i) {
    const float value = actual.values[i], low = bounds.low.values[i], high = bounds.high.values[i];
    if (!(low <= value && value <= high) && ++count <= kShown)
      shown += fmt::format("\n  at {}: {} is not within {} to {}", positionOf(i, actual.shape),
                           value, low, high);
  }
  return count == 0
             ? ""
             : fmt::format("{} of {} values are wrong:{}", count, actual.values.size(), shown);
}

/// What the list would compute if no op rounded its result.
FloatTensor interpretUnrounded(const OpCase &opCase, ThreadPool &pool) {
  const ops::OpList &list = opCase.list;
  std::vector<FloatTensor> values(list.tensors.size());
  values[list.inputs[0]] = reference::widen(list.tensors[list.inputs[0]].type.shape, opCase.input);
  for (const ops::Op &op : list.ops) {
    std::vector<FloatTensor> operands = reference::operandsOf(list, op, values);
    values[op.output] =
        reference::padToShape(reference::computeOp(list, op, std::move(operands), pool),
                              list.tensors[op.output].type.shape);
  }
  return values[list.outputs[0]];
}

double relativeRmsError(const FloatTensor &actual, const FloatTensor &exact) {
  double signal = 0, noise = 0;
  for (size_t i = 0; i < actual.values.size(); ++i) {
    signal += std::pow(exact.values[i], 2);
    noise += std::pow(actual.values[i] - exact.values[i], 2);
  }
  return std::sqrt(noise / signal);
}

std::string findExcessNoise(const FloatTensor &actual, const OpCase &opCase, double margin,
                            ThreadPool &pool) {
  const FloatTensor exact = interpretUnrounded(opCase, pool);
  const FloatTensor rounded = reference::interpret(opCase.list, opCase.input, pool)[0];
  const double error = relativeRmsError(actual, exact), noise = relativeRmsError(rounded, exact);
  if (error <= margin * noise)
    return "";
  return fmt::format("the relative RMS error is {}, but the reference's is {}", error, noise);
}

} // namespace

std::vector<Bf16> decode(runtime::Backend &backend, const OpCase &opCase) {
  const Shape &shape = opCase.list.tensors[opCase.list.outputs[0]].type.shape;
  std::vector<Bf16> output(elementCount(shape), Bf16::from(NAN));
  backend.decode(opCase.input, output, {});
  return output;
}

testing::AssertionResult matchesReference(const BackendFactory &makeBackend, const OpCase &opCase,
                                          const Tolerance &tolerance, double noiseMargin) {
  const ops::OpList &list = opCase.list;
  const FloatTensor actual = reference::widen(list.tensors[list.outputs[0]].type.shape,
                                              decode(*makeBackend(list), opCase));
  ThreadPool pool(1);
  const std::string fault =
      opCase.isChain ? findExcessNoise(actual, opCase, noiseMargin, pool)
                     : findOutliers(actual, boundOutput(list, opCase.input, tolerance, pool));
  if (fault.empty())
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << fmt::format(
             "from {} to {}, {}", list.tensors[list.inputs[0]].type.shape, actual.shape, fault);
}

} // namespace npuvae::test
