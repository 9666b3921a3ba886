// RUN: npuvae-opt %s --split-input-file --nn-fold-pads | FileCheck %s

// The zeros pass through the transpose, and join the one that the convolution has on each side.
// CHECK-LABEL: @through_a_transpose
// CHECK-NEXT: %[[IMAGE:.*]] = nn.transpose %arg0
// CHECK-NEXT: nn.conv %[[IMAGE]], %arg1, %arg2 {pads = array<i64: 2, 1, 1, 3>}
// CHECK-NEXT: return
func.func @through_a_transpose(%x: tensor<1x8x4x4xf32>, %w: tensor<8x8x3x3xf32>, %b: tensor<8xf32>)
    -> tensor<1x5x6x8xf32> {
  %0 = nn.pad %x {before = array<i64: 0, 0, 1, 0>} : (tensor<1x8x4x4xf32>) -> tensor<1x8x5x6xf32>
  %1 = nn.transpose %0 {permutation = array<i64: 0, 2, 3, 1>}
      : (tensor<1x8x5x6xf32>) -> tensor<1x5x6x8xf32>
  %2 = nn.conv %1, %w, %b
      : (tensor<1x5x6x8xf32>, tensor<8x8x3x3xf32>, tensor<8xf32>) -> tensor<1x5x6x8xf32>
  return %2 : tensor<1x5x6x8xf32>
}

// -----

// A convolution cannot pad channels.
// CHECK-LABEL: @channels
// CHECK-NEXT: nn.pad
func.func @channels(%x: tensor<1x4x4x6xf32>, %w: tensor<8x8x3x3xf32>, %b: tensor<8xf32>)
    -> tensor<1x4x4x8xf32> {
  %0 = nn.pad %x {before = array<i64: 0, 0, 0, 0>} : (tensor<1x4x4x6xf32>) -> tensor<1x4x4x8xf32>
  %1 = nn.conv %0, %w, %b
      : (tensor<1x4x4x8xf32>, tensor<8x8x3x3xf32>, tensor<8xf32>) -> tensor<1x4x4x8xf32>
  return %1 : tensor<1x4x4x8xf32>
}
