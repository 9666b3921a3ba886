// RUN: npuvae-opt %s --nn-fuse --mlir-print-debuginfo --mlir-print-local-scope | FileCheck %s

!t = tensor<1x3x5x2xf32>
!v = tensor<2xf32>
!w = tensor<2x2x1x1xf32>

// The scale, the shift and the SiLU join the group norm, which keeps all their names.
// CHECK-LABEL: @group_norm
// CHECK-DAG: %[[GAMMA:.*]] = nn.constant dense<[4.000000e+00, 9.000000e+00]>
// CHECK-DAG: %[[BETA:.*]] = nn.constant dense<[3.000000e+00, 4.000000e+00]>
// CHECK: nn.group_norm %arg0, %[[GAMMA]], %[[BETA]] {{.*}} silu}
// CHECK-SAME: loc(fused["norm", "affine", "silu"])
// CHECK-NEXT: return
func.func @group_norm(%x: !t) -> !t {
  %scale = nn.constant dense<[2.0, 3.0]> : !v
  %one = nn.constant dense<1.0> : !v
  %0 = nn.group_norm %x, %scale, %one {groups = 1, epsilon = 0.0 : f32} : !t, !v loc("norm")
  %1 = nn.affine %0, %scale, %one : !t, !v loc("affine")
  %2 = nn.pointwise "silu" %1 : !t loc("silu")
  return %2 : !t
}

// A result that something else reads must stay as it is.
// CHECK-LABEL: @second_reader
// CHECK: %[[NORM:.*]] = nn.group_norm
// CHECK-NOT: silu}
// CHECK: nn.pointwise "silu" %[[NORM]]
// CHECK: nn.affine %[[NORM]]
func.func @second_reader(%x: !t) -> !t {
  %two = nn.constant dense<2.0> : !v
  %0 = nn.group_norm %x, %two, %two {groups = 1, epsilon = 0.0 : f32} : !t, !v
  %1 = nn.pointwise "silu" %0 : !t
  %2 = nn.affine %0, %two, %two : !t, !v
  %3 = nn.add %1, %2 : (!t, !t) -> !t
  return %3 : !t
}

// diffusers divides every residual sum by 1.
// CHECK-LABEL: @divided_by_one
// CHECK-NEXT: nn.add {{.*}} loc(fused["sum", "division"])
// CHECK-NEXT: return
func.func @divided_by_one(%x: !t) -> !t {
  %one = nn.constant dense<1.0> : !v
  %zero = nn.constant dense<0.0> : !v
  %0 = nn.add %x, %x : (!t, !t) -> !t loc("sum")
  %1 = nn.affine %0, %one, %zero : !t, !v loc("division")
  return %1 : !t
}

// A slice of a 1x1 convolution, read as tokens, is a linear with the rows that were selected.
// CHECK-LABEL: @packed_projection
// CHECK-DAG: %[[ROW:.*]] = nn.constant dense<{{\[\[}}3.000000e+00, 4.000000e+00]]> : tensor<1x2xf32>
// CHECK-DAG: %[[BIAS:.*]] = nn.constant dense<6.000000e+00> : tensor<1xf32>
// CHECK: nn.linear %{{[0-9]+}}, %[[ROW]], %[[BIAS]] : (tensor<1x15x2xf32>
// CHECK-NEXT: return
func.func @packed_projection(%x: !t) -> tensor<1x15x1xf32> {
  %weights = nn.constant dense<[[[[1.0]], [[2.0]]], [[[3.0]], [[4.0]]]]> : !w
  %bias = nn.constant dense<[5.0, 6.0]> : !v
  %0 = nn.conv %x, %weights, %bias : (!t, !w, !v) -> !t
  %1 = nn.gather %0 {axis = 3, runs = array<i64: 1, 1, 1, 1>} : (!t) -> tensor<1x3x5x1xf32>
  %2 = nn.reshape %1 : (tensor<1x3x5x1xf32>) -> tensor<1x15x1xf32>
  return %2 : tensor<1x15x1xf32>
}
