// mlir-opt for npuvae's dialects and passes.
#include "compiler/dialect/dd/dd.h"
#include "compiler/dialect/nn/nn.h"
#include "compiler/driver/compile_device.h"
#include "compiler/driver/front_end.h"

#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Tools/mlir-opt/MlirOptMain.h>
#include <mlir/Transforms/Passes.h>

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  registry.insert<mlir::func::FuncDialect, npuvae::dd::DdDialect, npuvae::nn::NnDialect>();
  npuvae::compiler::registerDeviceDialects(registry);
  mlir::registerCanonicalizer();
  mlir::registerCSE();
  npuvae::compiler::registerFrontEndPasses();
  npuvae::compiler::registerDevicePasses();
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "npuvae-opt\n", registry));
}
