// RUN: npuvae-opt %s --nn-scale-queries --nn-fuse | FileCheck %s

!t = tensor<1x2x2xf32>
!v = tensor<2xf32>
!m = tensor<2x2xf32>

// The factors on the keys and on the scores both end in the queries' weights and bias.
// CHECK-LABEL: @keys_and_scores
// CHECK-DAG: %[[ONES:.*]] = nn.constant dense<1.000000e+00> : tensor<2x2xf32>
// CHECK-DAG: %[[WEIGHTS:.*]] = nn.constant dense<2.500000e-01> : tensor<2x2xf32>
// CHECK-DAG: %[[BIAS:.*]] = nn.constant dense<1.250000e-01> : tensor<2xf32>
// CHECK: %[[QUERIES:.*]] = nn.linear %arg0, %[[WEIGHTS]], %[[BIAS]]
// CHECK: %[[KEYS:.*]] = nn.linear %arg0, %[[ONES]]
// CHECK-NEXT: %[[SCORES:.*]] = nn.matmul %[[QUERIES]], %[[KEYS]]
// CHECK-NEXT: return %[[SCORES]]
func.func @keys_and_scores(%x: !t) -> !t {
  %ones = nn.constant dense<1.0> : !m
  %half = nn.constant dense<0.5> : !v
  %zero = nn.constant dense<0.0> : !v
  %queries = nn.linear %x, %ones, %half : (!t, !m, !v) -> !t
  %keys = nn.linear %x, %ones, %half : (!t, !m, !v) -> !t
  %0 = nn.affine %keys, %half, %zero : !t, !v
  %1 = nn.matmul %queries, %0 {transpose_rhs} : (!t, !t) -> !t
  %2 = nn.affine %1, %half, %zero : !t, !v
  return %2 : !t
}

// A factor that differs from key to key cannot move.
// CHECK-LABEL: @uneven
// CHECK: %[[SCORES:.*]] = nn.matmul %arg0, %arg0
// CHECK-NEXT: nn.affine %[[SCORES]]
func.func @uneven(%x: !t) -> !t {
  %scale = nn.constant dense<[1.0, 2.0]> : !v
  %zero = nn.constant dense<0.0> : !v
  %0 = nn.matmul %x, %x {transpose_rhs} : (!t, !t) -> !t
  %1 = nn.affine %0, %scale, %zero : !t, !v
  return %1 : !t
}
