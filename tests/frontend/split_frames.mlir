// RUN: npuvae-opt %s --nn-split-frames | FileCheck %s

// Two taps over a frame of zeros and two frames. The first result has one term. The second has two,
// of which the later frame's has the same weights.
// CHECK-LABEL: @causal
// CHECK-SAME: tensor<1x1x4x4xf32> {nn.frame_count = 2
// CHECK-SAME: tensor<1x1x4x4xf32> {nn.frame_count = 2
// CHECK-NOT: nn.pad
// CHECK-NOT: nn.gather
// CHECK: %[[LATE:.*]] = nn.constant dense<5.0
// CHECK: %[[FIRST:.*]] = nn.conv %[[X0:[^,]*]], %[[LATE]]
// CHECK: %[[EARLY:.*]] = nn.constant dense<3.0
// CHECK: %[[PAST:.*]] = nn.conv %[[X0]], %[[EARLY]]
// CHECK: %[[PRESENT:.*]] = nn.conv %{{[^,]*}}, %[[LATE]]
// CHECK-NEXT: %[[SECOND:.*]] = nn.add %[[PAST]], %[[PRESENT]]
// CHECK-NEXT: return %[[FIRST]], %[[SECOND]]
func.func @causal(%x: tensor<1x2x4x4xf32>) -> tensor<2x4x4x1xf32> {
  %v = nn.reshape %x : (tensor<1x2x4x4xf32>) -> tensor<1x1x2x4x4xf32>
  %0 = nn.pad %v {before = array<i64: 0, 0, 1, 0, 0>}
      : (tensor<1x1x2x4x4xf32>) -> tensor<1x1x3x4x4xf32>
  %1 = nn.gather %0 {axis = 2, runs = array<i64: 0, 2, 1, 1, 1, 2, 1, 1>, nn.picks_frames}
      : (tensor<1x1x3x4x4xf32>) -> tensor<1x1x4x4x4xf32>
  %2 = nn.reshape %1 : (tensor<1x1x4x4x4xf32>) -> tensor<2x2x4x4xf32>
  %3 = nn.transpose %2 {permutation = array<i64: 0, 2, 3, 1>}
      : (tensor<2x2x4x4xf32>) -> tensor<2x4x4x2xf32>
  %w = nn.constant dense<[[[[3.0]], [[5.0]]]]> : tensor<1x2x1x1xf32>
  %b = nn.constant dense<1.0> : tensor<1xf32>
  %4 = nn.conv %3, %w, %b
      : (tensor<2x4x4x2xf32>, tensor<1x2x1x1xf32>, tensor<1xf32>) -> tensor<2x4x4x1xf32>
  return %4 : tensor<2x4x4x1xf32>
}
