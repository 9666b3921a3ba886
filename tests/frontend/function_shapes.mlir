// RUN: npuvae-opt %s --split-input-file --verify-diagnostics --nn-channels-last --nn-lower-to-dd

// expected-error @below {{must have a body}}
func.func private @no_body(tensor<1x3x5x8xf32>) -> tensor<1x3x5x8xf32>

// -----

// expected-error @below {{must have a body and an output}}
func.func @no_output(%x: tensor<1x3x5x8xf32>) {
  return
}
