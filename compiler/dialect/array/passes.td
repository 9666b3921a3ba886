include "mlir/Pass/PassBase.td"

def PlaceBuffers : Pass<"array-place-buffers", "::mlir::ModuleOp"> {
  let summary = "Gives every array.buffer its offset";
  let description = [{
    Scratch buffers share memory where no job lies between the first and last use of both. The
    others follow one another. See tests/array/place_buffers.mlir.
  }];
}

def VerifyLimits : Pass<"array-verify-limits", "::mlir::ModuleOp"> {
  let summary = "Checks every executed op against the limits of XDNA2";
  let description = [{
    Walks the loops and changes nothing. It checks tiles, channels, locks and descriptor ids,
    descriptor field widths, that transfers stay inside their memory or buffer, queue depth, that
    no descriptor is rewritten under a task, that scripts fit, that set-up starts nothing, that
    every job leaves the array idle, and the sizes of the host buffers.
    See tests/array/verify_limits.mlir.
  }];
}
