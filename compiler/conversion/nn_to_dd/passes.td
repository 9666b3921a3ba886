include "mlir/Pass/PassBase.td"

def LowerToDdPass : Pass<"nn-lower-to-dd", "::mlir::func::FuncOp"> {
  let summary = "Writes the layers as the op list, and encodes their weights";
  let description = [{
    Expects what `nn-check-lowerable` accepts. Products read BFP16 and everything else BF16, split
    where `nn-quantize` has said so. An
    activation function, affine or matrix product writes BFP16 itself if all its readers want that;
    otherwise one `dd.convert` serves them all. Reshapes become the result shape of the op before.
  }];
  let dependentDialects = ["::npuvae::dd::DdDialect"];
}
