// RUN: npuvae-opt %s --nn-recognize-normalize | FileCheck %s
// With another exponent it is not a normalisation.
// RUN: sed 's/exponent = -0.5/exponent = -1.0/' %s | npuvae-opt --nn-recognize-normalize \
// RUN:   | FileCheck %s --check-prefix=OTHER

!x = tensor<2x3x4x5xf32>
!m = tensor<2x3x1x1xf32>
!s = tensor<f32>

// The variance as ONNX's own definition of GroupNormalization has it: mean(x^2) - mean(x)^2.
// CHECK-LABEL: @mean_square
// CHECK-NEXT: %[[ROWS:.*]] = nn.reshape %arg0 {{.*}} -> tensor<6x20xf32>
// CHECK-NEXT: nn.normalize %[[ROWS]] {epsilon = 2.500000e-01
// CHECK-NEXT: nn.reshape
// CHECK-NEXT: return
// OTHER-LABEL: @mean_square
// OTHER-NOT: nn.normalize
func.func @mean_square(%x: !x) -> !x {
  %minus = nn.constant dense<-1.0> : !s
  %epsilon = nn.constant dense<0.25> : !s
  %mean = nn.mean %x : (!x) -> !m
  %0 = nn.mul %x, %x : (!x, !x) -> !x
  %1 = nn.mean %0 : (!x) -> !m
  %2 = nn.mul %mean, %mean : (!m, !m) -> !m
  %3 = nn.mul %2, %minus : (!m, !s) -> !m
  %variance = nn.add %1, %3 : (!m, !m) -> !m
  %4 = nn.add %variance, %epsilon : (!m, !s) -> !m
  %factor = nn.pow %4 {exponent = -0.5 : f32} : !m
  %5 = nn.mul %minus, %mean : (!s, !m) -> !m
  %deviation = nn.add %5, %x : (!m, !x) -> !x
  %6 = nn.mul %deviation, %factor : (!x, !m) -> !x
  return %6 : !x
}
