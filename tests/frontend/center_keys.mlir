// RUN: npuvae-opt %s --nn-center-keys | FileCheck %s

!t = tensor<1x3x2xf32>
!v = tensor<2xf32>
!m = tensor<2x2xf32>
!s = tensor<1x3x3xf32>

// The bias becomes minus the weights times the norm's shift.
// CHECK-LABEL: @after_a_norm
// CHECK: %[[BIAS:.*]] = nn.constant dense<[-2.100000e+02, -4.300000e+02]>
// CHECK: nn.linear %{{.*}}, %{{.*}}, %[[BIAS]]
func.func @after_a_norm(%x: !t) -> !s {
  %shift = nn.constant dense<[10.0, 100.0]> : !v
  %w = nn.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !m
  %b = nn.constant dense<50.0> : !v
  %0 = nn.group_norm %x, %b, %shift {groups = 1, epsilon = 1.0e-6 : f32} : !t, !v
  %k = nn.linear %0, %w, %b : (!t, !m, !v) -> !t
  %1 = nn.matmul %x, %k {transpose_rhs, nn.split_result} : (!t, !t) -> !s
  %2 = nn.softmax %1 : !s
  return %2 : !s
}

// Keys that are also the queries must stay as they are.
// CHECK-LABEL: @shared
// CHECK: %[[BIAS:.*]] = nn.constant dense<5.000000e+01>
// CHECK: nn.linear %{{.*}}, %{{.*}}, %[[BIAS]]
func.func @shared(%x: !t) -> !s {
  %w = nn.constant dense<1.0> : !m
  %b = nn.constant dense<50.0> : !v
  %k = nn.linear %x, %w, %b : (!t, !m, !v) -> !t
  %1 = nn.matmul %k, %k {transpose_rhs, nn.split_result} : (!t, !t) -> !s
  %2 = nn.softmax %1 : !s
  return %2 : !s
}
