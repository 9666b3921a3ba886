// RUN: npuvae-opt %s --convert-tile-to-array --split-input-file --verify-diagnostics | FileCheck %s
// RUN: npuvae-opt %s --convert-tile-to-array --array-place-buffers --array-verify-limits \
// RUN:   --split-input-file --verify-diagnostics -o %t

// A job starts the DMAs and the cores, waits for both, and stops the looping chains. The host's
// rows are 32 pixels of one plane, and no buffer has an offset yet.
// CHECK-LABEL: array.program
// CHECK-SAME: input <[[LAYOUT:bufferBytes = 8192, pixelsPerRow = 32, rowBytes = 2048, channelsPerPlane = 32, planeBytes = 2048]]>
// CHECK-SAME: output <[[LAYOUT]]>
// CHECK-DAG: %[[IN:.*]] = array.buffer input bytes 8192 at 0 {format = "bf16", placement = array<i64: 0, 2048, 2048, 1, 0, 128>, shape = array<i64: 4, 32, 32>}
// CHECK-DAG: %[[OUT:.*]] = array.buffer output bytes 8192 at 0 {format = "bf16", placement = array<i64: 0, 2048, 2048, 1, 0, 128>, shape = array<i64: 4, 32, 32>}
// CHECK: array.job reads %[[IN]] writes %[[OUT]] cycles {{[1-9][0-9]*}}
// CHECK-DAG: array.descriptor {{.*}} on %[[IN]][{{.*}}length 2048
// CHECK-DAG: array.descriptor {{.*}} on %[[OUT]][{{.*}}length 2048
// CHECK-DAG: array.push {{.*}} mm2s 0 {{.*}} {token}
// CHECK-DAG: array.push {{.*}} s2mm 0 {{.*}} {token}
// CHECK: array.script
// CHECK: array.take activations
// CHECK: array.kernel "saturate"
// CHECK: array.give results
// CHECK: array.lull
// CHECK: array.await_lock
// CHECK: array.reset {{.*}} s2mm 0
// CHECK: array.await {{.*}} s2mm 0
// CHECK: array.reset {{.*}} mm2s 0
// CHECK-NOT: array.job
!grid = !tile.grid<128 by 32, 32 bf16>
func.func @one_tile(%x: !grid) -> !grid {
  %y = tile.sweep channels 32 tiling <rows = 1, width = 32, planes = 1> -> (!grid) {
    %0 = tile.load %x : !grid
    %1 = tile.pointwise "tanh" %0
  }
  return %y : !grid
}

// -----

// Ragged edges are covered by whole tiles: 5 rows of 33 pixels become 8 rows of 64. A regrid is a
// job for the DMAs alone, and the grid between two jobs lies in the scratch.
// CHECK-LABEL: array.program input <bufferBytes = {{[0-9]+}}, pixelsPerRow = 33,
// CHECK: %[[BETWEEN:.*]] = array.buffer scratch bytes 33280
// CHECK: array.job
// CHECK: on %[[BETWEEN]]
// CHECK: array.job
// CHECK-NOT: array.script
// CHECK: on %[[BETWEEN]]
// CHECK-NOT: array.script
// CHECK: // -----
!image = !tile.grid<165 by 33, 20 bf16>
!tokens = !tile.grid<165 by 32, 20 bf16>
func.func @ragged(%x: !image) -> !tokens {
  %y = tile.sweep channels 20 tiling <rows = 1, width = 32, planes = 1> -> (!image) {
    %0 = tile.load %x : !image
  }
  %z = tile.regrid %y : (!image) -> !tokens
  return %z : !tokens
}

// -----

// The constants are packed into the weights, which reach the cores on the second channel.
// CHECK-LABEL: array.program
// CHECK: %[[WEIGHTS:.*]] = array.buffer weights bytes {{.*}} {data = dense_resource<packed_0>
// CHECK: array.job {{.*}} tactic = "8x16x32 tiles, staged inputs by 32"
// CHECK: array.descriptor {{.*}} on %[[WEIGHTS]]
// CHECK: array.push {{.*}} mm2s 1
// CHECK: array.take weights
// CHECK: array.kernel "multiply"
// CHECK-NOT: array.job
!grid = !tile.grid<256 by 16, 32 bf16>
!encoded = !tile.grid<256 by 16, 32 bfp16 border 1>
!w = tensor<32x3x3x32x!dd.bfp16>
func.func @staged_convolution(%x: !grid) -> !grid {
  %w = dd.constant "w" dense<0> : tensor<10368xi8> -> !w
  %b = dd.constant "b" dense<0> : tensor<128xi8> -> tensor<32xf32>
  %y = tile.sweep channels 32 tiling <rows = 2, width = 16, planes = 1, blocks = 4> -> (!grid) {
    %in = tile.sweep channels 32 -> (!encoded) {
      %0 = tile.load %x : !grid
    }
    %0 = tile.convolve (%in) weights (%w) biases (%b) : !encoded weights !w biases tensor<32xf32>
  }
  return %y : !grid
}

// -----

!grid = !tile.grid<128 by 32, 32 bf16>
func.func @untiled(%x: !grid) -> !grid {
  // expected-error @below {{has no tiling}}
  %y = tile.sweep channels 32 -> (!grid) {
    %0 = tile.load %x : !grid
  }
  return %y : !grid
}

// -----

!grid = !tile.grid<128 by 32, 32 bf16>
func.func @not_whole_pieces(%x: !grid) -> !grid {
  // expected-error @below {{has a tiling that does not suit it}}
  %y = tile.sweep channels 32 tiling <rows = 1, width = 20, planes = 1> -> (!grid) {
    %0 = tile.load %x : !grid
  }
  return %y : !grid
}

// -----

!grid = !tile.grid<128 by 32, 32 bf16>
func.func @too_large_for_a_memtile(%x: !grid) -> !grid {
  // expected-error @below {{has a tiling that overflows a memtile's memory or descriptors}}
  %y = tile.sweep channels 32 tiling <rows = 128, width = 32, planes = 1> -> (!grid) {
    %0 = tile.load %x : !grid
  }
  return %y : !grid
}

// -----

!grid = !tile.grid<262144 by 131072, 32 bf16>
func.func @long_rows(%x: !grid) -> !grid {
  // expected-error @below {{a row of its tensors is longer than the 4 MiB that a shim can step}}
  %y = tile.sweep channels 32 tiling <rows = 1, width = 32, planes = 1> -> (!grid) {
    %0 = tile.load %x : !grid
  }
  return %y : !grid
}

// -----

!image = !tile.grid<262144 by 131072, 64 bf16>
!tokens = !tile.grid<262144 by 32, 64 bf16>
func.func @long_rows_to_regrid(%x: !image) -> !tokens {
  // expected-error @below {{the image's rows are too long for a shim's descriptor}}
  %y = tile.regrid %x : (!image) -> !tokens
  return %y : !tokens
}

// -----

// Four cores share the moments while they gather them, but each must hold all to merge them.
!grid = !tile.grid<32 by 32, 8192 bf16>
!moments = !tile.moments<32 by 32, 8192>
func.func @many_moments(%x: !grid) -> !grid {
  %gamma = dd.constant "gamma" dense<0> : tensor<16384xi8> -> tensor<8192xbf16>
  %y, %m = tile.sweep channels 8192 tiling <rows = 1, width = 32, planes = 4> -> (!grid, !moments) {
    %0 = tile.load %x : !grid
  }
  // expected-error @below {{the statistics of 8192 channels overflow a core's memory}}
  %table = tile.norm_table %m, %gamma, %gamma {groups = 1, epsilon = 1.0 : f32}
      : (!moments, tensor<8192xbf16>, tensor<8192xbf16>) -> !tile.table
  return %y : !grid
}

// -----

// expected-error @below {{must take and give only grids}}
func.func @not_a_grid(%x: tensor<8xbf16>) {
  return
}
