// RUN: npuvae-opt %s --convert-dd-to-tile --tile-fuse | FileCheck %s
// Whether the encoding of an input is staged is the cost model's choice, and these checks leave it.

!image = tensor<1x16x16x32xbf16>
!blocks = tensor<1x16x16x32x!dd.bfp16>
!w1 = tensor<32x1x1x32x!dd.bfp16>
!w3 = tensor<32x3x3x32x!dd.bfp16>
!bias = tensor<32xf32>
!norm = tensor<32xbf16>

// A residual and the steps after it join the convolution, whichever operand of the sum that is.
// CHECK-LABEL: @steps
// CHECK: %[[SUMS:.*]] = tile.convolve
// CHECK-NEXT: %[[TOTAL:.*]] = tile.binary "add" %[[SUMS]], %arg0
// CHECK-NEXT: tile.pointwise "tanh" %[[TOTAL]]
// CHECK-NEXT: }
// CHECK-NEXT: return
func.func @steps(%x: !image) -> !image {
  %w = dd.constant "w" dense<0> : tensor<10368xi8> -> !w3
  %b = dd.constant "b" dense<0> : tensor<128xi8> -> !bias
  %0 = dd.convert %x : (!image) -> !blocks
  %1 = dd.conv %0, %w, %b : (!blocks, !w3, !bias) -> !image
  %2 = dd.binary "add" %x, %1 : (!image, !image) -> !image
  %3 = dd.pointwise "tanh" %2 : (!image) -> !image
  return %3 : !image
}

// A result with two readers must reach DRAM.
// CHECK-LABEL: @shared_result
// CHECK: %[[SHARED:.*]] = tile.sweep
// CHECK: tile.pointwise "tanh"
// CHECK-NEXT: }
// CHECK-NEXT: tile.sweep
// CHECK-NEXT: tile.load %[[SHARED]]
// CHECK-NEXT: tile.pointwise "silu"
// CHECK-NEXT: tile.binary "add" %{{.*}}, %[[SHARED]]
func.func @shared_result(%x: !image) -> !image {
  %0 = dd.pointwise "tanh" %x : (!image) -> !image
  %1 = dd.pointwise "silu" %0 : (!image) -> !image
  %2 = dd.binary "add" %1, %0 : (!image, !image) -> !image
  return %2 : !image
}

// A sweep has room for one table.
// CHECK-LABEL: @two_tables
// CHECK: tile.affine
// CHECK-NEXT: }
// CHECK: tile.affine
func.func @two_tables(%x: !image) -> !image {
  %b = dd.constant "b" dense<0> : tensor<128xi8> -> !bias
  %0 = dd.affine %x, %b, %b : (!image, !bias, !bias) -> !image
  %1 = dd.affine %0, %b, %b : (!image, !bias, !bias) -> !image
  return %1 : !image
}

// A 1x1 shortcut becomes a second term of the 3x3 convolution's sum.
// CHECK-LABEL: @shortcut
// CHECK-DAG: %[[W1:.*]] = dd.constant "w1"
// CHECK-DAG: %[[W3:.*]] = dd.constant "w3"
// CHECK-NOT: tile.convolve
// CHECK: tile.convolve (%{{.*}}, %{{.*}}) weights (%[[W3]], %[[W1]])
// CHECK-NEXT: }
// CHECK-NEXT: return
func.func @shortcut(%x: !image) -> !image {
  %w1 = dd.constant "w1" dense<0> : tensor<1152xi8> -> !w1
  %w3 = dd.constant "w3" dense<0> : tensor<10368xi8> -> !w3
  %b = dd.constant "b" dense<0> : tensor<128xi8> -> !bias
  %0 = dd.pointwise "silu" %x : (!image) -> !blocks
  %1 = dd.conv %0, %w3, %b : (!blocks, !w3, !bias) -> !image
  %2 = dd.convert %x : (!image) -> !blocks
  %3 = dd.conv %2, %w1, %b : (!blocks, !w1, !bias) -> !image
  %4 = dd.binary "add" %3, %1 : (!image, !image) -> !image
  return %4 : !image
}

// Three frames and a residual are one sweep, and so is each frame's way into it.
// CHECK-LABEL: @frames
// CHECK: tile.normalize
// CHECK-NEXT: tile.affine
// CHECK-NEXT: tile.pointwise "silu"
// CHECK-NEXT: }
// CHECK-NOT: tile.convolve
// CHECK: tile.convolve (%{{[^,]*}}, %{{[^,]*}}, %{{[^,]*}}) weights
// CHECK-NEXT: tile.binary "add"
// CHECK-NEXT: }
// CHECK-NEXT: return
func.func @frames(%x: !image) -> !image {
  %w = dd.constant "w" dense<0> : tensor<10368xi8> -> !w3
  %b = dd.constant "b" dense<0> : tensor<128xi8> -> !bias
  %0 = dd.pixel_norm %x {epsilon = 1.0e-6 : f32} : (!image) -> !image
  %1 = dd.affine %0, %b, %b : (!image, !bias, !bias) -> !image
  %2 = dd.pointwise "silu" %1 : (!image) -> !blocks
  %3 = dd.convert %x : (!image) -> !blocks
  %4 = dd.conv %2, %w, %b : (!blocks, !w3, !bias) -> !image
  %5 = dd.conv %3, %w, %b : (!blocks, !w3, !bias) -> !image
  %6 = dd.binary "add" %4, %5 : (!image, !image) -> !image
  %7 = dd.conv %3, %w, %b : (!blocks, !w3, !bias) -> !image
  %8 = dd.binary "add" %6, %7 : (!image, !image) -> !image
  %9 = dd.binary "add" %8, %x : (!image, !image) -> !image
  return %9 : !image
}

// The 256 by 256 scores never become a grid.
// CHECK-LABEL: @attention
// CHECK-NOT: 256 bf
// CHECK: %[[QUERIES:.*]] = tile.sweep channels 32 -> (!tile.grid<256 by 32, 32 bfp16>)
// CHECK: %[[KEYS:.*]] = tile.sweep channels 32 -> (!tile.grid<256 by 32, 32 bfp16>)
// CHECK: %[[VALUES:.*]] = tile.sweep channels 32 -> (!tile.grid<256 by 32, 32 bfp16t>)
// CHECK-NOT: 256 bf
// CHECK: tile.attend %[[QUERIES]], %[[KEYS]], %[[VALUES]]
// CHECK-NEXT: }
// CHECK-NEXT: return
!tokens = tensor<1x256x32xbf16>
!rows = tensor<1x256x32x!dd.bfp16>
!columns = tensor<1x256x32x!dd.bfp16t>
!matrix = tensor<32x32x!dd.bfp16t>
!scores = tensor<1x256x256xbf16>
!shares = tensor<1x256x256x!dd.bfp16>
func.func @attention(%x: !tokens) -> !tokens {
  %w = dd.constant "w" dense<0> : tensor<1152xi8> -> !matrix
  %b = dd.constant "b" dense<0> : tensor<128xi8> -> !bias
  %q = dd.convert %x : (!tokens) -> !rows
  %k = dd.pointwise "tanh" %x : (!tokens) -> !rows
  %v = dd.matmul %q, %w, %b : (!rows, !matrix, !bias) -> !columns
  %0 = dd.act_matmul %q, %k : (!rows, !rows) -> !scores
  %1 = dd.softmax %0 : (!scores) -> !scores
  %2 = dd.convert %1 : (!scores) -> !shares
  %3 = dd.act_matmul %2, %v : (!shares, !columns) -> !tokens
  return %3 : !tokens
}

// No kernel set has both a softmax and tanh, so tanh joins neither a softmax nor an attention.
// CHECK-LABEL: @no_kernel_set
// CHECK: tile.attend
// CHECK-NEXT: }
// CHECK: tile.load
// CHECK-NEXT: tile.pointwise "tanh"
// CHECK: tile.softmax
// CHECK-NEXT: }
// CHECK: tile.load
// CHECK-NEXT: tile.pointwise "tanh"
func.func @no_kernel_set(%x: !tokens) -> !tokens {
  %w = dd.constant "w" dense<0> : tensor<1152xi8> -> !matrix
  %b = dd.constant "b" dense<0> : tensor<128xi8> -> !bias
  %q = dd.convert %x : (!tokens) -> !rows
  %v = dd.matmul %q, %w, %b : (!rows, !matrix, !bias) -> !columns
  %0 = dd.act_matmul %q, %q : (!rows, !rows) -> !scores
  %1 = dd.softmax %0 : (!scores) -> !scores
  %2 = dd.convert %1 : (!scores) -> !shares
  %3 = dd.act_matmul %2, %v : (!shares, !columns) -> !tokens
  %4 = dd.pointwise "tanh" %3 : (!tokens) -> !tokens
  %5 = dd.softmax %4 : (!tokens) -> !tokens
  %6 = dd.pointwise "tanh" %5 : (!tokens) -> !tokens
  return %6 : !tokens
}

// Four 2x2 convolutions read the small image.
// CHECK-LABEL: @upsampling
// CHECK: %[[FOLDED:.*]] = dd.constant "w" {{.*}} -> tensor<4x32x2x2x32x!dd.bfp16>
// CHECK-NOT: tile.upsample
// CHECK: %[[SMALL:.*]] = tile.sweep channels 32 -> (!tile.grid<256 by 16, 32 bfp16 border 1>)
// CHECK-NEXT: tile.load %arg0
// CHECK: tile.convolve (%[[SMALL]]) weights (%[[FOLDED]])
!large = tensor<1x32x32x32xbf16>
!large_blocks = tensor<1x32x32x32x!dd.bfp16>
func.func @upsampling(%x: !image) -> !large {
  %w = dd.constant "w" dense<0> : tensor<10368xi8> -> !w3
  %b = dd.constant "b" dense<0> : tensor<128xi8> -> !bias
  %0 = dd.upsample %x : (!image) -> !large
  %1 = dd.convert %0 : (!large) -> !large_blocks
  %2 = dd.conv %1, %w, %b : (!large_blocks, !w3, !bias) -> !large
  return %2 : !large
}

// A 1x1 convolution has no taps to fold.
// CHECK-LABEL: @upsampling_before_1x1
// CHECK: tile.upsample %arg0
// CHECK: tile.convolve {{.*}} weights tensor<32x1x1x32x!dd.bfp16>
func.func @upsampling_before_1x1(%x: !image) -> !large {
  %w = dd.constant "w" dense<0> : tensor<1152xi8> -> !w1
  %b = dd.constant "b" dense<0> : tensor<128xi8> -> !bias
  %0 = dd.upsample %x : (!image) -> !large
  %1 = dd.convert %0 : (!large) -> !large_blocks
  %2 = dd.conv %1, %w, %b : (!large_blocks, !w1, !bias) -> !large
  return %2 : !large
}

// The producer gathers the moments, and the norm, its SiLU and the encoding are one sweep.
// CHECK-LABEL: @group_norm
// CHECK: %[[BOTH:.*]]:2 = tile.sweep channels 32 -> (!tile.grid<{{.*}}>, !tile.moments<{{.*}}>)
// CHECK: tile.convolve
// CHECK-NEXT: }
// CHECK-NEXT: %[[TABLE:.*]] = tile.norm_table %[[BOTH]]#1
// CHECK: %[[ENCODED:.*]] = tile.sweep channels 32 -> (!tile.grid<256 by 16, 32 bfp16 border 1>)
// CHECK-NEXT: tile.load %[[BOTH]]#0
// CHECK-NEXT: tile.affine %{{.*}}, %[[TABLE]]
// CHECK-NEXT: tile.pointwise "silu"
// CHECK-NEXT: }
// CHECK: tile.convolve (%[[ENCODED]])
func.func @group_norm(%x: !image) -> !image {
  %w = dd.constant "w" dense<0> : tensor<10368xi8> -> !w3
  %b = dd.constant "b" dense<0> : tensor<128xi8> -> !bias
  %gamma = dd.constant "gamma" dense<0> : tensor<64xi8> -> !norm
  %0 = dd.convert %x : (!image) -> !blocks
  %1 = dd.conv %0, %w, %b : (!blocks, !w3, !bias) -> !image
  %2 = dd.group_norm %1, %gamma, %gamma {groups = 2, epsilon = 1.0e-6 : f32, silu}
         : (!image, !norm, !norm) -> !image
  %3 = dd.pointwise "silu" %2 : (!image) -> !blocks
  %4 = dd.conv %3, %w, %b : (!blocks, !w3, !bias) -> !image
  return %4 : !image
}

!wide = tensor<1x254x254x128xbf16>
!wide_blocks = tensor<1x254x254x128x!dd.bfp16>
!wide_w = tensor<128x3x3x128x!dd.bfp16>

// Blocks with two readers cannot be staged, so their producer stores them, with their border.
// CHECK-LABEL: @stored_blocks
// CHECK: %[[BLOCKS:.*]] = tile.sweep channels 128 -> (!tile.grid<64516 by 254, 128 bfp16 border 1>)
// CHECK-NEXT: tile.sweep
// CHECK-NEXT: tile.load %arg0
// CHECK-NEXT: }
// CHECK-NEXT: tile.convolve
// CHECK-NEXT: }
// CHECK-COUNT-2: tile.convolve (%[[BLOCKS]])
func.func @stored_blocks(%x: !wide) -> (!wide, !wide) {
  %w = dd.constant "w" dense<0> : tensor<165888xi8> -> !wide_w
  %b = dd.constant "b" dense<0> : tensor<512xi8> -> tensor<128xf32>
  %0 = dd.convert %x : (!wide) -> !wide_blocks
  %1 = dd.conv %0, %w, %b : (!wide_blocks, !wide_w, tensor<128xf32>) -> !wide
  %2 = dd.convert %1 : (!wide) -> !wide_blocks
  %3 = dd.conv %2, %w, %b : (!wide_blocks, !wide_w, tensor<128xf32>) -> !wide
  %4 = dd.conv %2, %w, %b : (!wide_blocks, !wide_w, tensor<128xf32>) -> !wide
  return %3, %4 : !wide, !wide
}
