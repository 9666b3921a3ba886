#include "compiler/driver/front_end.h"

#include "compiler/conversion/nn_to_dd/passes.h"
#include "compiler/dialect/nn/transforms/passes.h"

#include <mlir/Pass/PassRegistry.h>

namespace npuvae::compiler {

void buildFrontEndPipeline(mlir::OpPassManager &passes) {
  nn::buildLayerPipeline(passes);
  passes.addNestedPass<mlir::func::FuncOp>(nn::createLowerToDdPass());
}

void registerFrontEndPasses() {
  nn::registerNnPasses();
  nn::registerNnToDdPasses();
  mlir::PassPipelineRegistration<>("nn-to-dd", "The whole front end after import",
                                   buildFrontEndPipeline);
}

} // namespace npuvae::compiler
