// The threaded passes of the fp32 evaluation, against the plain ones.
#include "compiler/dialect/nn/array_workers.h"

#include "ops/reference.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

namespace npuvae::nn {
namespace {

using compiler::Floats;

class Workers : public testing::Test {
protected:
  int64_t upTo(int64_t most) { return 1 + static_cast<int64_t>(random() % most); }

  Floats noise(const Shape &shape, float mean = 0, float deviation = 1) {
    std::vector<float> values(elementCount(shape));
    std::normal_distribution<float> normal(mean, deviation);
    std::ranges::generate(values, [&] { return normal(random); });
    return {shape, std::move(values)};
  }

  /// Its axes lie in any order, and some are broadcast, reversed or have gaps.
  Floats anyView(const Shape &shape) {
    Shape order(shape.size()), stored(shape.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random);
    for (size_t axis = 0; axis < shape.size(); ++axis)
      stored[order[axis]] = shape[axis] * (upTo(6) == 1 ? 2 : 1);
    Floats view = noise(stored).transposed(order);
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      const int64_t extent = view.shape()[axis], step = extent / shape[axis], kind = upTo(6);
      view = kind == 1 ? view.sliced(axis, extent - 1, shape[axis], -step)
                       : view.sliced(axis, 0, kind == 2 ? 1 : shape[axis], step);
    }
    return view;
  }

  std::mt19937 random{1};
  ThreadPool pool{3};
  ArrayWorkers workers{pool};
};

TEST_F(Workers, CopyAndCombineAnyViews) {
  for (int round = 0; round < 80; ++round) {
    Shape shape = {upTo(3), upTo(150), upTo(4), upTo(100)};
    shape.resize(upTo(5) - 1);
    const Floats left = anyView(shape), right = anyView(shape);
    const Floats ordered = workers.rowMajor(left.broadcast(shape));
    ASSERT_EQ(std::vector(ordered.data(), ordered.data() + ordered.size()),
              left.broadcast(shape).toVector());
    ASSERT_EQ(workers.add(shape, left, right).toVector(),
              zipElements(shape, left, right, std::plus()).toVector());
    ASSERT_EQ(workers.multiply(shape, left, right).toVector(),
              zipElements(shape, left, right, std::multiplies()).toVector());
  }
}

TEST_F(Workers, ReuseOnlyTheMemoryOfArraysThatAreGone) {
  const Shape shape = {1 << 20};
  const Floats one = Floats::filled({}, 1);
  const Floats kept = workers.add(shape, one, one);
  const float *spare = workers.add(shape, kept, kept).data();
  const Floats last = workers.add(shape, kept, one);
  EXPECT_EQ(last.data(), spare);
  EXPECT_TRUE(isAll(kept, 2.0F) && isAll(last, 3.0F));
}

TEST_F(Workers, ApplyEachFunctionAsItsRowDoes) {
  std::vector<float> values = noise({999}, 0, 20).toVector();
  std::ranges::copy(std::array{NAN, 1e30F, -1e30F, 0.0F}, values.begin());
  const Floats input = Floats({27, 37}, values).transposed({1, 0});
  for (const ops::PointwiseRow &row : ops::kPointwiseTable) {
    const ops::Pointwise function{row.kind, {0.5F, 2}};
    for (const auto [actual, expected] : llvm::zip(workers.pointwise(function, input).toVector(),
                                                   mapElements(input, function).toVector()))
      ASSERT_THAT(actual,
                  testing::NanSensitiveFloatNear(
                      expected, std::isnan(expected) ? 0 : 1e-6F * std::abs(expected) + 1e-13F))
          << row.name;
  }
}

TEST_F(Workers, NormalizeRowsWhoseMeanIsFarFromZero) {
  constexpr int64_t kRows = 5, kLength = 20011;
  const Floats input = noise({kRows, kLength}, 1000);
  const reference::FloatTensor expected = reference::groupNorm(
      {{kRows, kLength, 1}, input.toVector()}, {{1}, {1}}, {{1}, {0}}, 1, 1e-3F);
  EXPECT_THAT(workers.normalize(input, kLength, 1e-3F).toVector(),
              testing::Pointwise(testing::FloatNear(2e-6F), expected.values));
}

} // namespace
} // namespace npuvae::nn
