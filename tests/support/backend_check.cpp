#include "tests/support/backend_check.h"

#include "ops/op_rules.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace npuvae::test {
namespace {

using reference::FloatTensor;

ops::Shape positionOf(int64_t index, ops::Shape shape) {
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

/// Two runs that round independently differ by about 2^-8 of a tensor's size per op: less where
/// it is BF16, more where it is BFP16.
double allowedNoise(const ops::OpList &list, const Tolerance &tolerance) {
  const float ulps = std::max(
      {tolerance.siluUlps, tolerance.tanhUlps, tolerance.softmaxUlps, tolerance.groupNormUlps});
  return 0x1p-8 * std::sqrt(std::ssize(list.ops) + ulps * ulps);
}

std::string findExcessNoise(const FloatTensor &actual, const FloatTensor &expected,
                            double allowed) {
  double signal = 0, noise = 0;
  for (size_t i = 0; i < actual.values.size(); ++i) {
    signal += std::pow(expected.values[i], 2);
    noise += std::pow(actual.values[i] - expected.values[i], 2);
  }
  if (noise <= allowed * allowed * signal)
    return "";
  return fmt::format("the relative RMS error is {}, above {}", std::sqrt(noise / signal), allowed);
}

} // namespace

std::vector<Bf16> decode(runtime::Backend &backend, const OpCase &opCase) {
  const ops::Shape &shape = opCase.list.tensors[opCase.list.output].type.shape;
  std::vector<Bf16> output(ops::rowCount(shape) * shape.back(), Bf16::from(NAN));
  backend.decode(opCase.input, output, {});
  return output;
}

testing::AssertionResult matchesReference(const BackendFactory &makeBackend, const OpCase &opCase,
                                          const Tolerance &tolerance) {
  const ops::OpList &list = opCase.list;
  const FloatTensor actual =
      reference::widen(list.tensors[list.output].type.shape, decode(*makeBackend(list), opCase));
  ThreadPool pool(1);
  const std::string fault =
      opCase.isChain ? findExcessNoise(actual, reference::interpret(list, opCase.input, pool),
                                       allowedNoise(list, tolerance))
                     : findOutliers(actual, boundOutput(list, opCase.input, tolerance, pool));
  if (fault.empty())
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << fmt::format(
             "from {} to {}, {}", list.tensors[list.input].type.shape, actual.shape, fault);
}

} // namespace npuvae::test
