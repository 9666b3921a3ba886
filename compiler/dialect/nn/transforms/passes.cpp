#include "compiler/dialect/nn/transforms/passes.h"

namespace npuvae::nn {

void buildLayerPipeline(mlir::OpPassManager &passes) {
  mlir::OpPassManager &function = passes.nest<mlir::func::FuncOp>();
  function.addPass(createComposeGathersPass());
  function.addPass(createUint8OutputsPass());
  function.addPass(createCodebookInputsPass());
  function.addPass(createRecognizeNormalizePass());
  function.addPass(createSplitFramesPass());
  function.addPass(createRecognizeLinearAttentionPass());
  function.addPass(createFoldPadsPass());
  function.addPass(createChannelsLastPass());
  function.addPass(createRecognizeGatesPass());
  function.addPass(createScaleQueriesPass());
  function.addPass(createFusePass());
  function.addPass(createSplitChannelsPass());
  function.addPass(createFusePass());
  function.addPass(createLowerMovesPass());
  function.addPass(createCheckLowerablePass());
}

} // namespace npuvae::nn
