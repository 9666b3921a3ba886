include "mlir/Pass/PassBase.td"

def ApplyTunedTilings : Pass<"apply-tuned-tilings", "::mlir::func::FuncOp"> {
  let summary = "Gives each sweep that convolves the tiling that a tuning database has for it";
  let description = [{
    A record that is stale, or whose tiling does not fit, is passed over with a warning. See
    tests/array/apply_tuned_tilings.mlir.
  }];
  let options = [Option<"databasePath", "database", "std::string", "", "The database's file">];
}
