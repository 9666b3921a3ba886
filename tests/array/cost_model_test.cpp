// The cost model is a closed form of the cycle model. On seeded layers, the two must give about the
// same times, and prefer about the same tilings.
#include "compiler/dialect/dd/op_list_conversion.h"
#include "compiler/dialect/tile/describe.h"
#include "compiler/driver/compile_device.h"
#include "compiler/schedule/cost.h"
#include "compiler/schedule/search.h"
#include "device/preamble.h"
#include "runtime/sim/cycle_model.h"
#include "support/error.h"
#include "tests/support/op_list_builder.h"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>

#include <random>

namespace npuvae::test {
namespace {

using compiler::Fusion;

constexpr size_t kTilingsPerLayer = 6;

/// A block of a decoder, large enough that setting the array up is not most of its time.
ops::OpList makeBlock(uint32_t seed) {
  std::mt19937 random(seed);
  const auto between = [&](int64_t least, int64_t most) {
    return least + static_cast<int64_t>(random() % (most - least + 1));
  };
  constexpr int64_t kGroups = 8;
  const bool attends = seed % 3 == 0;
  const int64_t side = attends ? 32 : 96;
  const Shape shape{1, between(side / 2, side), between(side, 3 * side / 2), 32 * between(2, 6)};
  const int64_t channels = 32 * between(2, 6);
  OpListBuilder builder(shape, seed);
  if (attends)
    return builder.finish(builder.attentionBlock(builder.input(), kGroups));
  if (seed % 3 == 1)
    return builder.finish(builder.residualBlock(builder.input(), channels, kGroups));
  return builder.finish(
      builder.conv(builder.convert(builder.upsample(builder.input())), channels, 3));
}

struct Trial {
  schedule::Tiling tiling;
  double estimated;
  double modelled = 0;
  bool isBoundByCores = false;
};

/// The cost model's choice comes first. The others are drawn from all the legal tilings.
std::vector<Trial> drawTrials(const schedule::Sweep &sweep, std::mt19937 &random) {
  std::vector<schedule::TilingChoice> choices = schedule::rankTilings(sweep);
  std::vector<Trial> trials;
  while (trials.size() < kTilingsPerLayer) {
    const auto choice = schedule::firstRoutable(sweep, choices);
    const auto plan = choice ? schedule::planSweep(sweep, choice->tiling) : std::nullopt;
    if (!plan)
      throw Error("a sweep has no tiling");
    trials.push_back({plan->tiling, schedule::estimate(*plan).cycles});
    std::ranges::shuffle(choices, random);
  }
  return trials;
}

/// Each job has a run to itself, so that none is set up in another's time.
sim::Timing modelTiled(mlir::ModuleOp tiled) {
  const mlir::OwningOpRef<mlir::ModuleOp> module = tiled.clone();
  mlir::PassManager passes(tiled.getContext());
  compiler::buildLoweringPipeline(passes);
  std::optional<device::DeviceProgram> program;
  if (succeeded(passes.run(*module)))
    program = compiler::emitDeviceProgram(*module, {.runSeconds = 0});
  if (!program)
    throw Error("lowering failed");
  return sim::modelTiming(*program);
}

/// The trials of each sweep, by the number of its layer.
std::map<size_t, std::vector<Trial>> runTrials(uint32_t seed) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  const mlir::OwningOpRef<mlir::ModuleOp> module = dd::importOpList(makeBlock(seed), context);
  mlir::PassManager passes(&context);
  compiler::buildTilingPipeline(passes, seed % 2 == 0 ? Fusion::Full : Fusion::None, nullptr);
  if (failed(passes.run(*module)))
    throw Error("tiling failed");

  std::mt19937 random(seed);
  const auto jobs = tile::jobsOf(*module.get().getOps<mlir::func::FuncOp>().begin());
  std::map<size_t, std::vector<Trial>> trials;
  for (const auto [layer, job] : llvm::enumerate(jobs))
    if (auto sweep = llvm::dyn_cast<tile::SweepOp>(job))
      trials[layer] = drawTrials(tile::describe(sweep), random);
  // Layers do not overlap in time, so all of them can try a tiling at once.
  for (size_t round = 0; round < kTilingsPerLayer; ++round) {
    for (const auto &[layer, ofLayer] : trials)
      llvm::cast<tile::SweepOp>(jobs[layer])
          .setTilingAttr(tile::toAttribute(ofLayer[round].tiling, &context));
    const sim::Timing timing = modelTiled(*module);
    for (auto &[layer, ofLayer] : trials) {
      const sim::Activity &activity = timing.layers.at(layer);
      Trial &trial = ofLayer[round];
      trial.modelled = activity.cycles - timing::kDispatchCycles -
                       static_cast<double>(device::preamble().size()) * timing::kWriteCycles;
      const double onCores = activity.matrixCycles + activity.vectorCycles + activity.scriptCycles;
      trial.isBoundByCores = onCores > 0.6 * trial.modelled * device::kColumns * device::kCoreRows;
    }
  }
  return trials;
}

class CostModel : public testing::TestWithParam<uint32_t> {};

TEST_P(CostModel, FollowsTheCycleModel) {
  for (const auto &[layer, trials] : runTrials(GetParam())) {
    for (const Trial &trial : trials) {
      SCOPED_TRACE(fmt::format("layer {}, with {} rows of {} in {} planes", layer,
                               trial.tiling.rows, trial.tiling.width, trial.tiling.planes));
      // The estimate takes every stride to be a bad one, so it is high where DRAM is the bound.
      EXPECT_GT(trial.estimated, 0.8 * trial.modelled);
      EXPECT_LT(trial.estimated, (trial.isBoundByCores ? 1.15 : 1.5) * trial.modelled);
      EXPECT_LT(trials.front().modelled, 1.2 * trial.modelled) << "the chosen tiling is a poor one";
      for (const Trial &other : trials)
        if (other.modelled > 1.3 * trial.modelled)
          EXPECT_GT(other.estimated, trial.estimated) << "a much slower tiling is ranked higher";
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Seed, CostModel, testing::Range(0U, 12U));

} // namespace
} // namespace npuvae::test
