#include "compiler/driver/compile_device.h"

#include "compiler/conversion/dd_to_tile/passes.h"
#include "compiler/conversion/tile_to_array/passes.h"
#include "compiler/dialect/array/emit.h"
#include "compiler/dialect/array/passes.h"
#include "compiler/dialect/tile/passes.h"
#include "compiler/driver/tuned_tilings.h"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/Transforms/Passes.h>

namespace npuvae::compiler {

void registerDeviceDialects(mlir::DialectRegistry &registry) {
  registry.insert<array::ArrayDialect, tile::TileDialect, mlir::arith::ArithDialect,
                  mlir::scf::SCFDialect>();
}

void registerDevicePasses() {
  tile::registerDdToTilePasses();
  tile::registerTilePasses();
  lowering::registerLoweringPasses();
  array::registerArrayPasses();
  registerTuningPasses();
  mlir::registerLoopInvariantCodeMotionPass();
  mlir::PassPipelineRegistration<>(
      "dd-to-array", "Fuses, tiles and lowers the op list to a verified array.program",
      [](mlir::OpPassManager &passes) { buildDevicePipeline(passes, Fusion::Full); });
}

void buildDevicePipeline(mlir::OpPassManager &passes, Fusion fusion, const meta::TuningDb *tuning,
                         const ArrayLimits &limits) {
  buildTilingPipeline(passes, fusion, tuning);
  buildLoweringPipeline(passes, limits);
}

void buildTilingPipeline(mlir::OpPassManager &passes, Fusion fusion, const meta::TuningDb *tuning) {
  mlir::OpPassManager &functionPasses = passes.nest<mlir::func::FuncOp>();
  functionPasses.addPass(tile::createConvertDdToTile());
  if (fusion == Fusion::Full)
    functionPasses.addPass(tile::createFuse());
  if (tuning)
    functionPasses.addPass(createApplyTunedTilings(*tuning));
  functionPasses.addPass(tile::createChooseTilings());
}

void buildLoweringPipeline(mlir::OpPassManager &passes, const ArrayLimits &limits) {
  passes.addPass(lowering::createConvertTileToArray(limits));
  // A core interprets its script, so every step that leaves a loop saves it time.
  passes.addPass(mlir::createLoopInvariantCodeMotionPass());
  passes.addPass(mlir::createCSEPass());
  passes.addPass(array::createPlaceBuffers());
  passes.addPass(array::createVerifyLimits());
}

llvm::FailureOr<device::DeviceProgram> emitDeviceProgram(mlir::ModuleOp module,
                                                         const ArrayLimits &limits) {
  return array::emit(*module.getOps<array::ProgramOp>().begin(), limits);
}

} // namespace npuvae::compiler
