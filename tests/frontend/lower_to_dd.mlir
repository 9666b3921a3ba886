// RUN: npuvae-opt %s --nn-lower-to-dd | FileCheck %s
// What is printed, constants included, can be read again.
// RUN: npuvae-opt %s --nn-lower-to-dd | npuvae-opt | FileCheck %s

!image = tensor<1x3x5x4xf32>
!tokens = tensor<1x15x4xf32>
!scores = tensor<1x15x15xf32>
!v = tensor<4xf32>
!m = tensor<4x4xf32>
!w = tensor<4x4x3x3xf32>

// An activation writes BFP16 itself only if all its readers want that. One conversion serves the rest.
// CHECK-LABEL: @conversions
// CHECK: %[[SHARED:.*]] = dd.pointwise "relu" %arg0 {{.*}} -> tensor<1x3x5x4xbf16>
// CHECK: %[[BLOCKS:.*]] = dd.convert %[[SHARED]] {{.*}} -> tensor<1x3x5x16x!dd.bfp16>
// CHECK: dd.constant "/first/Conv.weight" {{.*}} : tensor<324xi8> -> tensor<4x3x3x4x!dd.bfp16>
// CHECK: dd.conv %[[BLOCKS]]
// CHECK: dd.conv %[[BLOCKS]]
// CHECK: dd.binary "add" %[[SHARED]]
// CHECK: %[[DIRECT:.*]] = dd.pointwise "tanh" {{.*}} -> tensor<1x3x5x16x!dd.bfp16>
// CHECK: dd.conv %[[DIRECT]]
func.func @conversions(%x: !image) -> !image {
  %weights = nn.constant dense<1.0> : !w
  %bias = nn.constant dense<0.0> : !v
  %0 = nn.pointwise "relu" %x : !image
  %1 = nn.conv %0, %weights, %bias : (!image, !w, !v) -> !image loc("/first/Conv")
  %2 = nn.conv %0, %weights, %bias : (!image, !w, !v) -> !image
  %3 = nn.add %0, %1 : (!image, !image) -> !image
  %4 = nn.add %3, %2 : (!image, !image) -> !image
  %5 = nn.pointwise "tanh" %4 : !image
  %6 = nn.conv %5, %weights, %bias : (!image, !w, !v) -> !image
  return %6 : !image
}

// A group norm with SiLU is followed by a dd.pointwise "silu" even where nothing needs converting.
// CHECK-LABEL: @group_norm
// CHECK: %[[NORM:.*]] = dd.group_norm {{.*}} silu}
// CHECK-NEXT: dd.pointwise "silu" %[[NORM]] {{.*}} -> tensor<1x3x5x4xbf16>
func.func @group_norm(%x: !image) -> !image {
  %one = nn.constant dense<1.0> : !v
  %0 = nn.group_norm %x, %one, %one {groups = 2, epsilon = 0.0 : f32, silu} : !image, !v
  return %0 : !image
}

// Reshapes become result shapes, and the values are blocked along the tokens.
// CHECK-LABEL: @attention
// CHECK: dd.group_norm {{.*}} -> tensor<1x15x4xbf16>
// CHECK: %[[KEYS:.*]] = dd.matmul {{.*}} -> tensor<1x15x16x!dd.bfp16>
// CHECK: %[[VALUES:.*]] = dd.matmul {{.*}} -> tensor<1x15x4x!dd.bfp16t>
// CHECK: dd.act_matmul %[[KEYS]], %[[KEYS]] {{.*}} -> tensor<1x15x15xbf16>
// CHECK-NEXT: dd.softmax
// CHECK-NEXT: %[[WEIGHTS:.*]] = dd.convert
// CHECK-NEXT: dd.act_matmul %[[WEIGHTS]], %[[VALUES]] {{.*}} -> tensor<1x15x16x!dd.bfp16>
// CHECK: dd.matmul {{.*}} -> tensor<1x3x5x4xbf16>
func.func @attention(%x: !image) -> !image {
  %one = nn.constant dense<1.0> : !v
  %weights = nn.constant dense<1.0> : !m
  %0 = nn.group_norm %x, %one, %one {groups = 2, epsilon = 0.0 : f32} : !image, !v
  %1 = nn.reshape %0 : (!image) -> !tokens
  %keys = nn.linear %1, %weights, %one : (!tokens, !m, !v) -> !tokens
  %values = nn.linear %1, %weights, %one : (!tokens, !m, !v) -> !tokens
  %2 = nn.matmul %keys, %keys {transpose_rhs} : (!tokens, !tokens) -> !scores
  %3 = nn.softmax %2 : !scores
  %4 = nn.matmul %3, %values : (!scores, !tokens) -> !tokens
  %5 = nn.linear %4, %weights, %one : (!tokens, !m, !v) -> !tokens
  %6 = nn.reshape %5 : (!tokens) -> !image
  return %6 : !image
}

// Tokens that are also read as an image are copied, by an affine that changes nothing.
// CHECK-LABEL: @read_both_ways
// CHECK: %[[TOKENS:.*]] = dd.matmul {{.*}} -> tensor<1x15x4xbf16>
// CHECK: dd.pointwise "relu" %[[TOKENS]] {{.*}} -> tensor<1x3x5x4xbf16>
// CHECK: dd.affine %[[TOKENS]], {{.*}} -> tensor<1x3x5x4xbf16>
func.func @read_both_ways(%x: !tokens) -> !image {
  %one = nn.constant dense<1.0> : !v
  %weights = nn.constant dense<1.0> : !m
  %0 = nn.linear %x, %weights, %one : (!tokens, !m, !v) -> !tokens
  %1 = nn.pointwise "relu" %0 : !tokens
  %2 = nn.reshape %0 : (!tokens) -> !image
  %3 = nn.reshape %1 : (!tokens) -> !image
  %4 = nn.add %2, %3 : (!image, !image) -> !image
  return %4 : !image
}

// CHECK-LABEL: @upsample_by_four
// CHECK-NEXT: dd.upsample {{.*}} -> tensor<1x6x10x4xbf16>
// CHECK-NEXT: dd.upsample {{.*}} -> tensor<1x12x20x4xbf16>
func.func @upsample_by_four(%x: !image) -> tensor<1x12x20x4xf32> {
  %0 = nn.upsample %x : (!image) -> tensor<1x12x20x4xf32>
  return %0 : tensor<1x12x20x4xf32>
}
