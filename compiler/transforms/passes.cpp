#include "compiler/transforms/passes.h"

#include <mlir/Pass/PassRegistry.h>

namespace npuvae::nn {
namespace {

#define GEN_PASS_REGISTRATION
#include "compiler/transforms/passes.pass-decls.inc"

} // namespace

void buildLayerPipeline(mlir::OpPassManager &passes) {
  mlir::OpPassManager &function = passes.nest<mlir::func::FuncOp>();
  function.addPass(createRecognizeNormalizePass());
  function.addPass(createFoldPadsPass());
  function.addPass(createChannelsLastPass());
  function.addPass(createRecognizeSiluPass());
  function.addPass(createScaleQueriesPass());
  function.addPass(createFusePass());
  function.addPass(createCheckLowerablePass());
}

void buildFrontEndPipeline(mlir::OpPassManager &passes) {
  buildLayerPipeline(passes);
  passes.addNestedPass<mlir::func::FuncOp>(createLowerToDdPass());
}

void registerFrontEndPasses() {
  registerNnPasses();
  mlir::PassPipelineRegistration<>("nn-to-dd", "The whole front end after import",
                                   buildFrontEndPipeline);
}

} // namespace npuvae::nn
