// What the planner fuses and how much memory that takes. Nothing here is executed.
#include "runtime/cpu/plan.h"

#include "runtime/cpu/memory.h"
#include "tests/support/op_list_builder.h"

#include <gtest/gtest.h>

namespace npuvae::cpu {
namespace {

template <typename Kind>
int64_t countStages(const Plan &plan) {
  return std::ranges::count_if(
      plan.stages, [](const Stage &stage) { return std::holds_alternative<Kind>(stage); });
}

TEST(CpuPlan, StoresOnlyTheConvolutionsOfAResidualBlock) {
  test::OpListBuilder builder({1, 8, 8, 16}, 1);
  const Plan plan = makePlan(builder.finish(builder.residualBlock(builder.input(), 16, 4)));
  EXPECT_EQ(countStages<ConvStage>(plan), 2);
  EXPECT_EQ(countStages<RowStage>(plan), 0);
}

TEST(CpuPlan, NeverStoresAnUpsampledImageThatAConvolutionReads) {
  test::OpListBuilder builder({1, 8, 8, 16}, 1);
  const ops::TensorId large = builder.convert(builder.upsample(builder.input()));
  const Plan plan = makePlan(builder.finish(builder.conv(large, 16, 3)));
  EXPECT_EQ(countStages<ConvStage>(plan), 1);
  EXPECT_EQ(countStages<RowStage>(plan), 0);
}

TEST(CpuPlan, TakesMemoryForAttentionInProportionToTheTokens) {
  constexpr int64_t kSide = 256, kChannels = 32;
  test::OpListBuilder builder({1, kSide, kSide, kChannels}, 1);
  const Plan plan = makePlan(builder.finish(builder.attentionBlock(builder.input(), 4)));
  EXPECT_LT(layOutMemory(plan).bytes, 8 * kSide * kSide * kChannels * sizeof(Bf16));
}

TEST(CpuPlan, ReusesMemoryAlongAChainOfBlocks) {
  constexpr int64_t kSide = 512, kChannels = 16;
  test::OpListBuilder builder({1, kSide, kSide, kChannels}, 1);
  ops::TensorId image = builder.input();
  for (int block = 0; block < 10; ++block)
    image = builder.residualBlock(image, kChannels, 4);
  // A block's input, its middle and its result are live at once.
  EXPECT_EQ(layOutMemory(makePlan(builder.finish(image))).bytes /
                (kSide * kSide * kChannels * sizeof(Bf16)),
            3);
}

} // namespace
} // namespace npuvae::cpu
