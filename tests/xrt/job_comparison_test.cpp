// tests/xrt/test_against_sim.py has the faults. This has what only lowered limits can make.
#include "compiler/driver/compile.h"
#include "support/error.h"
#include "tests/meta/fixtures.h"
#include "tests/xrt/pretend_npu.h"
#include "tools/check/job_comparison.h"

#include <gmock/gmock.h>

namespace npuvae::test {
namespace {

using JobComparison = InFolder;

TEST_F(JobComparison, FollowsLayersThatAreCutOverRunsAndBindings) {
  pretendNpu(folder);
  const Shape shape = {1, 160, 40, 32};
  OpListBuilder builder(shape, 1);
  const ops::OpList list = builder.finish(builder.residualBlock(builder.input(), 32, 8));
  const auto programWithin = [&](const compiler::ArrayLimits &limits) {
    return compiler::compileOpList(list, {.limits = limits})
        .deviceProgram.value_or(device::DeviceProgram{});
  };
  const device::DeviceProgram program =
      programWithin({.runSeconds = 1e-9, .argumentBytes = 512 << 10});
  ASSERT_GT(program.layerMap.layers.size(), programWithin({}).layerMap.layers.size());
  ASSERT_FALSE(program.bindings.empty());

  tool::JobComparison comparison(runtime::Npu::find(), program, {shape}, {shape},
                                 synthetic::randomBf16(shape, 2), 1);
  for (const device::Layer &job : program.layerMap.layers) {
    const tool::JobResult result = comparison.compareNextJob();
    ASSERT_EQ(result.failure, std::nullopt) << job.name;
    EXPECT_EQ(result.deviation.noise, 0) << job.name;
  }
  // The parts have come together as they do in one decode.
  const tool::WholeResult whole = comparison.compareWhole();
  EXPECT_GT(whole.deviation.signal, 0);
  EXPECT_EQ(whole.deviation.noise, 0);
}

TEST_F(JobComparison, RefusesAJobThatNoHostBufferHoldsBeforeItRunsAny) {
  pretendNpu(folder);
  const Shape shape = {1, 8, 8, 32};
  OpListBuilder builder(shape, 1);
  device::DeviceProgram program =
      compiler::compileOpList(builder.finish(builder.residualBlock(builder.input(), 32, 8)))
          .deviceProgram.value_or(device::DeviceProgram{});
  ASSERT_GT(program.layerMap.layers.size(), 1);
  // Each fits by itself, as an activation and a residual do.
  program.scratchBytes = device::kMaxHostBufferBytes;
  device::Layer &last = program.layerMap.layers.back();
  last.inputs.push_back(std::ssize(program.layerMap.tensors));
  program.layerMap.tensors.push_back({.buffer = "scratch", .bytes = program.scratchBytes});

  EXPECT_THAT(
      [&] {
        tool::JobComparison(runtime::Npu::find(), program, {shape}, {shape},
                            synthetic::randomBf16(shape, 2), 1);
      },
      testing::ThrowsMessage<Error>(
          testing::AllOf(testing::HasSubstr(last.name + " cannot run alone"),
                         testing::HasSubstr("a smaller picture"))));
}

} // namespace
} // namespace npuvae::test
