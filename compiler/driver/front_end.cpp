#include "compiler/driver/front_end.h"

#include "compiler/conversion/nn_to_dd/passes.h"
#include "compiler/dialect/nn/transforms/passes.h"

#include <mlir/Pass/PassRegistry.h>

namespace npuvae::compiler {

void buildFrontEndPipeline(mlir::OpPassManager &passes, const CompileOptions &options) {
  nn::buildLayerPipeline(passes);
  mlir::OpPassManager &function = passes.nest<mlir::func::FuncOp>();
  function.addPass(nn::createQuantizePass(
      {options.precision, {options.preciseNodes.begin(), options.preciseNodes.end()}}));
  function.addPass(nn::createCenterKeysPass());
  function.addPass(nn::createLowerToDdPass());
}

void registerFrontEndPasses() {
  nn::registerNnPasses();
  nn::registerNnToDdPasses();
  mlir::PassPipelineRegistration<>(
      "nn-to-dd", "The whole front end after import",
      [](mlir::OpPassManager &passes) { buildFrontEndPipeline(passes); });
}

} // namespace npuvae::compiler
