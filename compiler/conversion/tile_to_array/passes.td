include "mlir/Pass/PassBase.td"

def ConvertTileToArray : Pass<"convert-tile-to-array", "::mlir::ModuleOp"> {
  let summary = "Turns tiled sweeps into descriptors, locks, tasks and core scripts";
  let description = [{
    Replaces each function by an array.program with one job per sweep, norm table, regrid and
    gather, or several for a sweep that is more than a run can take. It lays the grids out in DRAM
    and packs the constants; buffers get no offsets yet. See tests/array/convert_tile_to_array.mlir.
  }];
  let dependentDialects = ["::npuvae::array::ArrayDialect", "::mlir::arith::ArithDialect",
                           "::mlir::scf::SCFDialect"];
}
