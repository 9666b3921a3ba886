// mlir-opt for npuvae's dialects and passes.
#include "compiler/compile_device.h"
#include "compiler/dd/dd.h"
#include "compiler/nn/nn.h"
#include "compiler/transforms/passes.h"

#include <mlir/Tools/mlir-opt/MlirOptMain.h>
#include <mlir/Transforms/Passes.h>

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  registry.insert<mlir::func::FuncDialect, npuvae::dd::DdDialect, npuvae::nn::NnDialect>();
  npuvae::compiler::registerDeviceDialects(registry);
  mlir::registerCanonicalizer();
  mlir::registerCSE();
  npuvae::nn::registerFrontEndPasses();
  npuvae::compiler::registerDevicePasses();
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "npuvae-opt\n", registry));
}
