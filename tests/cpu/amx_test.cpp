// Convolutions on AMX or its emulation, in the shapes that the usual op cases are too small for.
#include "runtime/cpu/cpu_backend.h"
#include "runtime/cpu/plan.h"
#include "tests/cpu/processors.h"
#include "tests/support/backend_check.h"
#include "tests/support/op_list_builder.h"

namespace npuvae::test {
namespace {

using cpu::bf16::Unit;
using ops::TensorId;

class Amx : public testing::TestWithParam<Unit> {
protected:
  void SetUp() override {
    if (!cpu::bf16::isAvailable(GetParam()))
      GTEST_SKIP() << "this processor has no AMX";
  }

  static void expectMatch(OpListBuilder &builder, TensorId output, bool isChain) {
    OpCase opCase{builder.finish(output), randomBf16(builder.typeOf(builder.input()).shape, 2)};
    opCase.isChain = isChain;
    ASSERT_TRUE(std::ranges::any_of(cpu::makePlan(opCase.list).stages, [](const cpu::Stage &stage) {
      return std::holds_alternative<cpu::AmxStage>(stage);
    }));
    EXPECT_TRUE(matchesReference(
        [](const ops::OpList &list) { return runtime::makeCpuBackend(list, 3); }, opCase));
    EXPECT_EQ(decode(*runtime::makeCpuBackend(opCase.list, 1), opCase),
              decode(*runtime::makeCpuBackend(opCase.list, 7), opCase));
  }

private:
  UsingUnit unit_{GetParam()};
};

TEST_P(Amx, ComputesAnyDenseConvolutionOverSeveralTasks) {
  std::mt19937 random(1);
  const auto between = [&](int64_t least, int64_t most) {
    return least + static_cast<int64_t>(random() % (most - least + 1));
  };
  const auto axis = [&] {
    return ops::ConvAxis{between(1, 4), between(1, 3), between(1, 2), between(0, 9), between(0, 3)};
  };
  for (uint32_t seed = 0; seed < seedCount(12); ++seed) {
    SCOPED_TRACE(seed);
    const int64_t depth = between(1, 70);
    OpListBuilder builder({1, between(8, 40), between(8, 70), depth}, seed);
    const ops::ConvGeometry geometry{axis(), axis(), 1, depth, between(1, 70)};
    expectMatch(builder, builder.conv(builder.convert(builder.input()), geometry), false);
  }
}

TEST_P(Amx, FoldsAnUpsamplingIntoANarrowLayerWithoutRoundingIt) {
  OpListBuilder builder({1, 11, 21, 32}, 1);
  expectMatch(builder, builder.conv(builder.convert(builder.upsample(builder.input())), 40, 3),
              false);
}

// Such weights are rounded to BF16, which must cost little beside the result's own rounding.
TEST_P(Amx, StaysNearTheReferenceInWideLayers) {
  for (const bool upsamples : {false, true}) {
    OpListBuilder builder({1, 7, 18, 96}, 1);
    const TensorId image = upsamples ? builder.upsample(builder.input()) : builder.input();
    const TensorId operand = builder.unary(ops::Convert{}, image, kToSplitBfp16);
    expectMatch(builder, builder.add(builder.conv(operand, 96, 3), image), true);
  }
}

TEST_P(Amx, FusesAResidualBlock) {
  for (const int64_t channels : {32, 64}) {
    OpListBuilder builder({1, 19, 35, 64}, 1);
    expectMatch(builder, builder.residualBlock(builder.input(), channels, 8), true);
  }
}

INSTANTIATE_TEST_SUITE_P(, Amx, testing::Values(Unit::Amx, Unit::EmulatedAmx),
                         [](const auto &unit) { return unit.index == 0 ? "Real" : "Emulated"; });

} // namespace
} // namespace npuvae::test
