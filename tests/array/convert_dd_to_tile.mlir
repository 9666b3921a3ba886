// RUN: npuvae-opt %s --convert-dd-to-tile --split-input-file --verify-diagnostics | FileCheck %s

!image = tensor<2x3x5x8xbf16>
!blocks = tensor<2x3x5x16x!dd.bfp16>
!tokens = tensor<2x15x8xbf16>
!bias = tensor<8xf32>
!norm = tensor<8xbf16>

// The batch is dropped. The moments take a sweep of their own, and SiLU is applied only once.
// CHECK-LABEL: @group_norm(%arg0: !tile.grid<15 by 5, 8 bf16>) -> !tile.grid<15 by 5, 8 bf16>
// CHECK: %[[MOMENTS:.*]] = tile.sweep channels 8 -> (!tile.moments<15 by 5, 8>)
// CHECK-NEXT: tile.load %arg0
// CHECK: %[[TABLE:.*]] = tile.norm_table %[[MOMENTS]], {{.*}} groups = 2
// CHECK: %[[NORMAL:.*]] = tile.sweep
// CHECK-NEXT: %[[PIECE:.*]] = tile.load %arg0
// CHECK-NEXT: %[[SCALED:.*]] = tile.affine %[[PIECE]], %[[TABLE]]
// CHECK-NEXT: tile.pointwise "silu" %[[SCALED]]
// CHECK: tile.load %[[NORMAL]]
// CHECK-NEXT: }
func.func @group_norm(%x: !image) -> !image {
  %gamma = dd.constant "gamma" dense<0> : tensor<16xi8> -> !norm
  %0 = dd.group_norm %x, %gamma, %gamma {groups = 2, epsilon = 1.0e-6 : f32, silu}
         : (!image, !norm, !norm) -> !image
  %1 = dd.pointwise "silu" %0 : (!image) -> !image
  return %1 : !image
}

// Only what a 3x3 convolution reads has a border. A product cannot write one, so a copy follows it.
// CHECK-LABEL: @borders
// CHECK: %[[PLAIN:.*]] = tile.sweep channels 8 -> (!tile.grid<15 by 5, 16 bfp16>)
// CHECK: %[[SUMS:.*]] = tile.sweep channels 8 -> (!tile.grid<15 by 5, 8 bf16>)
// CHECK-NEXT: tile.convolve (%[[PLAIN]])
// CHECK: %[[FRAMED:.*]] = tile.sweep channels 8 -> (!tile.grid<15 by 5, 16 bfp16 border 1>)
// CHECK-NEXT: tile.load %[[SUMS]]
// CHECK: tile.convolve (%[[FRAMED]])
!w1 = tensor<8x1x1x8x!dd.bfp16>
!w3 = tensor<8x3x3x8x!dd.bfp16>
func.func @borders(%x: !image) -> !image {
  %w1 = dd.constant "w1" dense<0> : tensor<72xi8> -> !w1
  %w3 = dd.constant "w3" dense<0> : tensor<648xi8> -> !w3
  %b = dd.constant "b" dense<0> : tensor<32xi8> -> !bias
  %0 = dd.convert %x : (!image) -> !blocks
  %1 = dd.conv %0, %w1, %b : (!blocks, !w1, !bias) -> !blocks
  %2 = dd.conv %1, %w3, %b : (!blocks, !w3, !bias) -> !image
  return %2 : !image
}

// Tokens lie in rows of 32, so an op that turns an image into tokens is followed by a regrid.
// CHECK-LABEL: @regroups
// CHECK: %[[IMAGE:.*]] = tile.sweep channels 8 -> (!tile.grid<15 by 5, 8 bf16>)
// CHECK: tile.pointwise "relu"
// CHECK: %[[TOKENS:.*]] = tile.regrid %[[IMAGE]] : {{.*}} -> !tile.grid<15 by 32, 8 bf16>
// CHECK: tile.softmax %[[TOKENS]]
func.func @regroups(%x: !image) -> !tokens {
  %0 = dd.pointwise "relu" %x : (!image) -> !tokens
  %1 = dd.softmax %0 : (!tokens) -> !tokens
  return %1 : !tokens
}

// Upsampling changes the width without regrouping anything.
// CHECK-LABEL: @upsamples
// CHECK: %[[LARGE:.*]] = tile.sweep channels 8 -> (!tile.grid<60 by 10, 8 bf16>)
// CHECK-NEXT: tile.upsample %arg0
// CHECK-NOT: tile.regrid
// CHECK: return %[[LARGE]]
func.func @upsamples(%x: !image) -> tensor<2x6x10x8xbf16> {
  %0 = dd.upsample %x : (!image) -> tensor<2x6x10x8xbf16>
  return %0 : tensor<2x6x10x8xbf16>
}

// -----

!image = tensor<1x3x5x8xbf16>
// expected-error @below {{must have outputs, each from an op of its own}}
func.func @one_result_twice(%x: !image, %y: !image) -> (!image, !image) {
  %0 = dd.binary "add" %x, %y : (!image, !image) -> !image
  return %0, %0 : !image, !image
}

// -----

!image = tensor<1x3x5x8xbf16>
func.func @foreign_op(%x: !image) -> !image {
  // expected-error @below {{is not an op of the op list}}
  %0 = arith.negf %x : !image
  return %0 : !image
}
