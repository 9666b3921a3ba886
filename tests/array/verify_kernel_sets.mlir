// RUN: npuvae-opt %s --array-verify-limits --verify-diagnostics

array.program input <> output <> {
  %c2 = arith.constant 2 : index
  // expected-error @below {{no kernel set holds hardSwish and the kernels that this layer calls}}
  array.job cycles 1 {
    array.script (%c2, %c2) {
      %0 = array.kernel "invertTotals"(%c2, %c2)
      %1 = array.kernel "hardSwish"(%c2)
    }
  }
}
