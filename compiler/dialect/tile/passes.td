include "mlir/Pass/PassBase.td"

def Fuse : Pass<"tile-fuse", "::mlir::func::FuncOp"> {
  let summary = "Joins sweeps, so that what lay between them stays on chip";
  let description = [{
    In this order: element-wise steps and residuals join their producer, 1x1 shortcuts join the
    convolution beside them, attention becomes one sweep, upsampling folds into the weights of the
    3x3 convolution after it, moments join their producer, and the encoding of a convolution's
    input is staged if the cost model says that pays. No rewrite leaves a sweep without a tiling.
    See tests/array/fuse.mlir.
  }];
}

def ChooseTilings : Pass<"tile-choose-tilings", "::mlir::func::FuncOp"> {
  let summary = "Gives each sweep that has no tiling the one that the cost model likes best";
  let description = [{
    See tests/array/choose_tilings.mlir.
  }];
}
