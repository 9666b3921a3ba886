// The cost model picks some tilings only for large pictures, but every legal one must be right.
#include "compiler/conversion/dd_to_tile/passes.h"
#include "compiler/dialect/dd/op_list_conversion.h"
#include "compiler/dialect/tile/describe.h"
#include "compiler/dialect/tile/passes.h"
#include "compiler/driver/compile_device.h"
#include "compiler/schedule/search.h"
#include "tests/array/random_decoder.h"
#include "tests/array/simulated.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>

#include <random>

namespace npuvae::test {
namespace {

using tile::SweepOp;

/// Small layers are nearly always staged, so this gives some of their inputs sweeps of their own.
void unstageSome(mlir::func::FuncOp function, std::mt19937 &random) {
  for (SweepOp sweep : llvm::to_vector(function.getOps<SweepOp>())) {
    const bool mustStage = sweep.grid() && sweep.grid().getType().getBorder() != 0;
    for (SweepOp staged : llvm::to_vector(sweep.getOps<SweepOp>()))
      if (random() % 2 == 0 && !mustStage)
        staged->moveBefore(sweep);
  }
}

void tileAtRandom(SweepOp op, std::mt19937 &random) {
  const schedule::Sweep sweep = tile::describe(op);
  std::vector<schedule::TilingChoice> choices = schedule::rankTilings(sweep);
  std::ranges::shuffle(choices, random);
  const auto choice = schedule::firstRoutable(sweep, choices);
  if (!choice)
    throw Error("a sweep has no tiling");
  op.setTilingAttr(tile::toAttribute(choice->tiling, op.getContext()));
}

device::DeviceProgram compileAtRandom(const ops::OpList &list, uint32_t seed) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  const mlir::OwningOpRef<mlir::ModuleOp> module = dd::importOpList(list, context);
  auto function = *module.get().getOps<mlir::func::FuncOp>().begin();
  auto fusion = mlir::PassManager::on<mlir::func::FuncOp>(&context);
  fusion.addPass(tile::createConvertDdToTile());
  if (seed % 4 != 0)
    fusion.addPass(tile::createFuse());
  if (failed(fusion.run(function)))
    throw Error("fusion failed");

  std::mt19937 random(seed);
  unstageSome(function, random);
  for (SweepOp sweep : function.getOps<SweepOp>())
    tileAtRandom(sweep, random);

  mlir::PassManager lowering(&context);
  compiler::buildLoweringPipeline(lowering);
  std::optional<device::DeviceProgram> program;
  if (succeeded(lowering.run(*module)))
    program = compiler::emitDeviceProgram(*module);
  if (!program)
    throw Error("lowering failed");
  return safeForAnNpu(std::move(*program));
}

class RandomTilings : public testing::TestWithParam<uint32_t> {};

TEST_P(RandomTilings, GiveTheRightPicture) {
  EXPECT_TRUE(matchesReference(
      [](const ops::OpList &list) { return simulate(compileAtRandom(list, GetParam()), list); },
      makeRandomDecoder(GetParam())));
}

INSTANTIATE_TEST_SUITE_P(Seed, RandomTilings, testing::Range(0U, seedCount(128)));

class RandomTilingsOfGeneralOps : public testing::TestWithParam<std::string> {};

TEST_P(RandomTilingsOfGeneralOps, GiveTheRightResult) {
  for (uint32_t seed = 10; seed < 10 + seedCount(8); ++seed)
    EXPECT_TRUE(matchesReference(
        [=](const ops::OpList &list) { return simulate(compileAtRandom(list, seed), list); },
        makeOpCase(GetParam(), seed), {.activationUlps = 2}))
        << "seed " << seed;
}

INSTANTIATE_TEST_SUITE_P(All, RandomTilingsOfGeneralOps, testing::ValuesIn(generalOpCaseKinds()),
                         [](const auto &kind) { return kind.param; });

} // namespace
} // namespace npuvae::test
