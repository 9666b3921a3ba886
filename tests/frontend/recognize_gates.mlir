// RUN: npuvae-opt %s --split-input-file --nn-recognize-gates | FileCheck %s

!t = tensor<1x2x2x8xf32>
// The sigmoid may be either operand.
// CHECK-LABEL: @either_order
// CHECK-NEXT: %[[FIRST:.*]] = nn.pointwise "silu" %arg0
// CHECK-NEXT: %[[SECOND:.*]] = nn.pointwise "silu" %[[FIRST]]
// CHECK-NEXT: return %[[SECOND]]
func.func @either_order(%x: !t) -> !t {
  %0 = nn.pointwise "sigmoid" %x : !t
  %1 = nn.mul %x, %0 : (!t, !t) -> !t
  %2 = nn.pointwise "sigmoid" %1 : !t
  %3 = nn.mul %2, %1 : (!t, !t) -> !t
  return %3 : !t
}

// -----

!t = tensor<1x2x2x8xf32>
// A gate on another tensor is no SiLU.
// CHECK-LABEL: @gate
// CHECK-NOT: nn.pointwise "silu"
func.func @gate(%x: !t) -> !t {
  %0 = nn.pointwise "sigmoid" %x : !t
  %1 = nn.pointwise "relu" %x : !t
  %2 = nn.mul %1, %0 : (!t, !t) -> !t
  return %2 : !t
}
