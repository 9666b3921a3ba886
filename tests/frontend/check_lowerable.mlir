// RUN: npuvae-opt %s --nn-check-lowerable --verify-diagnostics

!t = tensor<1x4x4xf32>

// Every obstacle is reported, not only the first.
func.func @several(%x: !t, %image: tensor<1x2x2x4xf32>) {
  // expected-error @+1 {{Erf: this op is not supported}}
  %0 = nn.unsupported "Erf: this op is not supported" %x : (!t) -> !t
  %1 = nn.mul %0, %0 : (!t, !t) -> !t
  // expected-error @+1 {{an attention's values must come from a projection}}
  %2 = nn.matmul %1, %1 : (!t, !t) -> !t
  // expected-error @+1 {{must grow by one power of two, but grow by 2 and 4}}
  %3 = nn.upsample %image : (tensor<1x2x2x4xf32>) -> tensor<1x4x8x4xf32>
  return
}
