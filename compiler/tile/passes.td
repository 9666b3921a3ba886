include "mlir/Pass/PassBase.td"

def ConvertDdToTile : Pass<"convert-dd-to-tile", "::mlir::func::FuncOp"> {
  let summary = "Turns each dd op into sweeps over one image";
  let description = [{
    Drops the batch axis, since the runtime runs the program once per image. A GroupNorm becomes a
    sweep for its moments, a table and a sweep that applies it. A BFP16 grid gets a border if a 3x3
    convolution reads it, and a regrid stands wherever an op regroups its pixels. Any other
    convolution is rewritten as unfolding.h says. See tests/array/convert_dd_to_tile.mlir.
  }];
  let dependentDialects = ["::npuvae::tile::TileDialect"];
}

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
