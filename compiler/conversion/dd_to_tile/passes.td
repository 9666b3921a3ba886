include "mlir/Pass/PassBase.td"

def ConvertDdToTile : Pass<"convert-dd-to-tile", "::mlir::func::FuncOp"> {
  let summary = "Turns each dd op into sweeps over one image";
  let description = [{
    Drops the batch axis, since the runtime runs the program once per image. A GroupNorm becomes a
    sweep for its moments, a table and a sweep that applies it. A BFP16 grid gets a border if a 3x3
    convolution reads it, and a regrid stands wherever an op regroups its pixels. Any other
    convolution is rewritten as unfolding.h says, and an exponential as exponential.h says. See
    tests/array/convert_dd_to_tile.mlir.
  }];
  let dependentDialects = ["::npuvae::tile::TileDialect"];
}
