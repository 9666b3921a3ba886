// Models whose kernels lie in several sets.
#include "device/kernel_sets.h"
#include "runtime/sim/cycle_model.h"
#include "tests/array/simulated.h"
#include "tests/support/op_list_builder.h"
#include "tests/support/throws_error.h"

namespace npuvae::test {
namespace {

using compiler::Fusion;
using testing::ElementsAre;

const Shape kMixedImage = {2, 4, 8, 32};

ops::Pointwise pointwiseOf(ops::PointwiseKind kind) {
  const ops::PointwiseRow &row = ops::Pointwise{kind}.row();
  constexpr ops::PointwiseArguments kArguments = {0.5F, 2};
  ops::Pointwise function{kind};
  std::ranges::copy_n(kArguments.begin(), std::ssize(row.parameters()), function.arguments.begin());
  return function;
}

/// Each word is a pointwise op's name, or "norm", "softmax" or "attention".
OpCase chainOf(const std::vector<std::string_view> &words) {
  OpListBuilder builder(kMixedImage, 1);
  ops::TensorId x = builder.input();
  for (const std::string_view word : words) {
    if (word == "attention")
      x = builder.attentionBlock(x, 4);
    else if (word == "norm")
      x = builder.groupNorm(x, 4, false);
    else if (word == "softmax")
      x = builder.unary(ops::Softmax{}, x);
    else
      x = builder.unary(
          pointwiseOf(ops::findRow(ops::kPointwiseTable, &ops::PointwiseRow::name, word)->kind), x);
  }
  return {builder.finish(x), randomBf16(kMixedImage, 2), true};
}

device::DeviceProgram programOf(const std::vector<std::string_view> &words) {
  return compileForDevice(chainOf(words).list, Fusion::Full);
}

TEST(KernelSets, SwitchOnlyWhereTheyMust) {
  EXPECT_THAT(programOf({"silu", "attention", "silu"}).kernelSets, ElementsAre("attention"));
  EXPECT_THAT(programOf({"relu", "silu", "tanh"}).kernelSets, ElementsAre("curves"));
  // As in TAEF2.
  EXPECT_THAT(programOf({"tanh", "norm", "relu", "clip"}).kernelSets, ElementsAre("curves"));
  EXPECT_THAT(programOf({"attention", "relu"}).kernelSets, ElementsAre("attention", "gates"));
}

TEST(KernelSets, AnImageEndsOnTheSetThatTheNextStartsWith) {
  EXPECT_THAT(programOf({"relu", "attention", "tanh"}).kernelSets,
              ElementsAre("curves", "attention", "curves"));
}

TEST(KernelSets, FusionJoinsNothingThatNoSetRuns) {
  for (const ops::PointwiseRow &row : ops::kPointwiseTable) {
    SCOPED_TRACE(row.name);
    std::vector<std::string_view> words = {row.name, "softmax", row.name, "attention"};
    for (const ops::PointwiseRow &other : ops::kPointwiseTable)
      words.insert(words.end(), {row.name, other.name});
    EXPECT_NO_THROW(programOf(words));
  }
}

TEST(KernelSets, ScratchLastsThroughASwitch) {
  for (const Fusion fusion : {Fusion::Full, Fusion::None})
    EXPECT_TRUE(matchesReference(simulatorWith(fusion),
                                 chainOf({"tanh", "attention", "leaky_relu", "attention"})));
}

TEST(KernelSets, TheCycleModelChargesEachSwitch) {
  device::DeviceProgram program = programOf({"silu"});
  program.layerMap = {};
  program.streams.push_back(program.streams[0]);
  const auto millisecondsOn = [&](std::vector<std::string> sets) {
    program.kernelSets = std::move(sets);
    return sim::modelTiming(program).total.milliseconds();
  };
  // There and back, since the next image starts on the first set.
  const double perSwitch =
      (millisecondsOn({"gates", "curves"}) - millisecondsOn({"gates", "gates"})) / 2;
  EXPECT_NEAR(perSwitch, timing::toMilliseconds(timing::kOverlaySwitchCycles), 1e-6);
  EXPECT_THAT(perSwitch, testing::AllOf(testing::Ge(3), testing::Le(5)));
}

TEST(KernelSets, TheCycleModelRefusesAKernelOutsideTheSet) {
  device::DeviceProgram program = programOf({"tanh"});
  program.kernelSets = {"gates"};
  EXPECT_THAT([&] { sim::modelTiming(program); }, throwsError("missing kernel", "saturate"));
}

} // namespace
} // namespace npuvae::test
