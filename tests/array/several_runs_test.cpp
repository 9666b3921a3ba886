// Only large pictures need several NPU runs, so these tests overstate small layers' estimates.
#include "compiler/dialect/array/array.h"
#include "compiler/dialect/dd/op_list_conversion.h"
#include "compiler/driver/compile_device.h"
#include "device/timing.h"
#include "tests/array/random_decoder.h"
#include "tests/array/simulated.h"

namespace npuvae::test {
namespace {

struct Overstated {
  device::DeviceProgram program;
  size_t jobs = 0;
};

Overstated compileWithJobsOf(double seconds, const ops::OpList &list) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  const mlir::OwningOpRef<mlir::ModuleOp> module = dd::importOpList(list, context);
  mlir::PassManager passes(&context);
  compiler::buildDevicePipeline(passes, compiler::Fusion::Full);
  if (failed(passes.run(*module)))
    throw Error("lowering failed");

  size_t jobs = 0;
  module.get().walk([&](array::JobOp job) {
    job.setCycles(std::llround(seconds * timing::kCyclesPerSecond));
    ++jobs;
  });
  std::optional<device::DeviceProgram> program = compiler::emitDeviceProgram(*module);
  if (!program)
    throw Error("emitting failed");
  return {safeForAnNpu(std::move(*program)), jobs};
}

TEST(SeveralRuns, HoldAsManyJobsAsFitTheirTime) {
  const auto [program, jobs] = compileWithJobsOf(0.15, makeRandomDecoder(0).list);
  ASSERT_GT(jobs, 2);
  EXPECT_EQ(program.streams.size(), (jobs + 1) / 2);
}

class OneJobARun : public testing::TestWithParam<uint32_t> {};

TEST_P(OneJobARun, GivesTheRightPicture) {
  const OpCase decoder = makeRandomDecoder(GetParam());
  const Overstated compiled = compileWithJobsOf(0.3, decoder.list);
  EXPECT_EQ(compiled.program.streams.size(), compiled.jobs);
  EXPECT_TRUE(matchesReference(
      [&](const ops::OpList &list) { return simulate(compiled.program, list); }, decoder));
}

INSTANTIATE_TEST_SUITE_P(Seed, OneJobARun, testing::Range(0U, test::seedCount(8)));

} // namespace
} // namespace npuvae::test
