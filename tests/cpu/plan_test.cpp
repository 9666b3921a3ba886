// What the planner fuses and how much memory that takes. Nothing here is executed.
#include "runtime/cpu/plan.h"

#include "runtime/cpu/in_place.h"
#include "runtime/cpu/jobs.h"
#include "runtime/cpu/memory.h"
#include "support/error.h"
#include "tests/cpu/processors.h"
#include "tests/support/op_list_builder.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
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
  EXPECT_EQ(countStages<ConvStage>(plan) + countStages<AmxStage>(plan), 2);
  EXPECT_EQ(countStages<RowStage>(plan), 0);
}

TEST(CpuPlan, NeverStoresAnUpsampledImageThatAConvolutionReads) {
  test::OpListBuilder builder({1, 8, 8, 16}, 1);
  const ops::TensorId large = builder.convert(builder.upsample(builder.input()));
  const Plan plan = makePlan(builder.finish(builder.conv(large, 16, 3)));
  EXPECT_EQ(countStages<ConvStage>(plan) + countStages<AmxStage>(plan), 1);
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
  // A block's result takes the place of its input, and its middle lies beside that.
  EXPECT_EQ(layOutMemory(makePlan(builder.finish(image))).bytes /
                (kSide * kSide * kChannels * sizeof(Bf16)),
            2);
}

TEST(CpuPlan, LetsAShortcutTakeThePlaceOfAWideInput) {
  constexpr int64_t kSide = 512, kChannels = 16;
  test::OpListBuilder builder({1, kSide, kSide, 2 * kChannels}, 1);
  const ops::OpList list = builder.finish(builder.residualBlock(builder.input(), kChannels, 4));
  test::forEachUnit([&] {
    const Plan plan = makePlan(list);
    EXPECT_EQ(layOutMemory(plan).bytes / (kSide * kSide * kChannels * sizeof(Bf16)), 3);
    const Stage &shortcut = *std::ranges::find_if(plan.stages, rowwiseSource);
    // Tasks 4 to 7 write where 2 and 3 have read.
    EXPECT_EQ(endOfWave(plan, shortcut, 0, 100), 1);
    EXPECT_EQ(endOfWave(plan, shortcut, 4, 100), 8);
    EXPECT_EQ(endOfWave(plan, shortcut, 64, 100), 100);
  });
}

// Each frame's layer is a sum of two convolutions, and the residual additions follow all of those.
TEST(CpuPlan, FinishesOneFramesSumBeforeTheNext) {
  constexpr int64_t kFrames = 6;
  const Shape shape = {1, 256, 256, 16};
  test::OpListBuilder builder(shape, 1);
  const ops::TensorId blocks = builder.convert(builder.input());
  std::vector<ops::TensorId> frames(kFrames);
  for (ops::TensorId &frame : frames) {
    const ops::TensorId first = builder.conv(blocks, 16, 3);
    frame = builder.add(first, builder.conv(blocks, 16, 3));
  }
  for (ops::TensorId &frame : frames)
    frame = builder.add(frame, builder.addInput(shape));
  const Plan plan = makePlan(builder.finishWith(frames));
  EXPECT_LE(layOutMemory(plan).bytes / (elementCount(shape) * sizeof(Bf16)), kFrames + 3);
}

TEST(CpuPlan, LaysSharedWeightsOutOnce) {
  for (const bf16::Unit unit : {bf16::Unit::None, bf16::Unit::EmulatedAmx}) {
    const test::UsingUnit scope(unit);
    for (const int64_t kernel : {1, 3, 5}) {
      test::OpListBuilder builder({1, 8, 8, 64}, 1);
      ops::TensorId image = builder.input();
      for (int frame = 0; frame < 3; ++frame)
        image = builder.conv(builder.convert(image), 64, kernel);
      ops::OpList list = builder.finish(image);
      const auto countWeights = [&] {
        return std::ranges::count_if(makePlan(list).buffers, [](const Buffer &buffer) {
          return buffer.constant.size() >= 64 * 64;
        });
      };
      EXPECT_EQ(countWeights(), 3);
      list.ops[5].constants = list.ops[3].constants = list.ops[1].constants;
      EXPECT_EQ(countWeights(), 1);
    }
  }
}

// Each filter of this block has 37.7 MB once it is transformed.
TEST(CpuPlan, PreparesWeightsOnceWhereThereIsRoom) {
  const test::UsingUnit scope(bf16::Unit::None);
  const auto countTransforms = [](int64_t channels) {
    test::OpListBuilder builder({1, 8, 8, channels}, 1);
    const Plan plan = makePlan(builder.finish(builder.residualBlock(builder.input(), channels, 4)));
    EXPECT_EQ(countStages<FilterStage>(plan) + plan.preparations.size(), 2);
    return countStages<FilterStage>(plan);
  };
  EXPECT_EQ(countTransforms(64), 0);
  EXPECT_EQ(countTransforms(384), 2);
  const test::UsingRoom room("76");
  EXPECT_EQ(countTransforms(384), 0);
}

// One output takes the room of sixteen, so these filters have 4.2 MB once they are transformed.
TEST(CpuPlan, CountsThePaddingOfPreparedWeights) {
  const test::UsingUnit scope(bf16::Unit::None);
  const auto countTransforms = [](const char *megabytes) {
    const test::UsingRoom room(megabytes);
    test::OpListBuilder builder({1, 8, 8, 1024}, 1);
    return countStages<FilterStage>(
        makePlan(builder.finish(builder.conv(builder.convert(builder.input()), 1, 3))));
  };
  EXPECT_EQ(countTransforms("4"), 1);
  EXPECT_EQ(countTransforms("5"), 0);
  EXPECT_THAT([&] { countTransforms("lots"); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("a whole number of megabytes")));
}

TEST(CpuPlan, PacksWeightsOnceWhereThatTakesNoRoom) {
  const test::UsingUnit scope(bf16::Unit::EmulatedAmx);
  const test::UsingRoom none("0");
  test::OpListBuilder builder({1, 8, 8, 64}, 1);
  const Plan plan = makePlan(builder.finish(builder.attentionBlock(builder.input(), 4)));
  // Of attention's six right operands, only the keys and the values change.
  EXPECT_EQ(countStages<PackStage>(plan), 2);
}

/// The share of the threads' time that has a task, if a job's tasks are equal and its cost is true.
double busyShare(const Plan &plan, int threads) {
  const Addresses none;
  double work = 0, time = 0;
  for (const Stage &stage : plan.stages) {
    const Job job = makeJob(stage, none, threads);
    int64_t rounds = 0;
    for (int64_t first = 0, end = 0; first < job.tasks; first = end) {
      end = endOfWave(plan, stage, first, job.tasks);
      rounds += ceilDiv(end - first, threads);
    }
    EXPECT_GE(2 * job.tasks, threads) << "stage " << &stage - plan.stages.data();
    work += job.cost;
    time += job.cost * static_cast<double>(rounds * threads) / static_cast<double>(job.tasks);
  }
  return work / time;
}

// These are the first and the last layers of Stable Diffusion's decoder at 512x512.
TEST(CpuPlan, KeepsSixteenThreadsBusy) {
  test::OpListBuilder first({1, 64, 64, 512}, 1), last({1, 256, 256, 256}, 1);
  const ops::TensorId large = last.conv(last.convert(last.upsample(last.input())), 256, 3);
  for (const ops::OpList &list :
       {first.finish(first.attentionBlock(first.residualBlock(first.input(), 512, 32), 32)),
        last.finish(last.residualBlock(large, 128, 32))}) {
    for (const bf16::Unit unit : {bf16::Unit::None, bf16::Unit::EmulatedAmx}) {
      const test::UsingUnit scope(unit);
      const double share = busyShare(makePlan(list), 16);
      fmt::print("{:.0f}% busy {} AMX\n", 100 * share, bf16::hasAmx() ? "with" : "without");
      EXPECT_GT(share, 0.75);
    }
  }
}

} // namespace
} // namespace npuvae::cpu
