// RUN: npuvae-opt %s --tile-choose-tilings --split-input-file --verify-diagnostics | FileCheck %s
// Which tiling wins is the cost model's business. Whichever does must pass the verifier.
// RUN: npuvae-opt %s --tile-choose-tilings --convert-tile-to-array --array-place-buffers \
// RUN:   --array-verify-limits --split-input-file --verify-diagnostics -o %t

// A tiling that is there already stays, however poor.
// CHECK-LABEL: @keeps_and_chooses
// CHECK: tile.sweep channels 200 tiling <rows = 8, width = 4, planes = 1> ->
// CHECK: tile.sweep channels 200 tiling <rows = {{[0-9]+}}, width = {{[0-9]+}}, planes = {{[124]}}> ->
!grid = !tile.grid<3737 by 101, 200 bf16>
func.func @keeps_and_chooses(%x: !grid) -> !grid {
  %y = tile.sweep channels 200 tiling <rows = 8, width = 4, planes = 1> -> (!grid) {
    %0 = tile.load %x : !grid
  }
  %z = tile.sweep channels 200 -> (!grid) {
    %0 = tile.load %y : !grid
  }
  return %z : !grid
}

// -----

// A product's tiling says how many blocks a core holds. A staged sweep follows it and gets none.
// CHECK-LABEL: @staged
// CHECK: tile.sweep channels 3 tiling <{{.*}}, blocks = {{[0-9]+}}
// CHECK-NEXT: tile.sweep channels 72 ->
!in = !tile.grid<703 by 37, 72 bf16>
!encoded = !tile.grid<703 by 37, 72 bfp16 border 1>
!out = !tile.grid<703 by 37, 3 bf16>
!w = tensor<3x3x3x72x!dd.bfp16>
func.func @staged(%x: !in) -> !out {
  %w = dd.constant "w" dense<0> : tensor<2187xi8> -> !w
  %b = dd.constant "b" dense<0> : tensor<12xi8> -> tensor<3xf32>
  %y = tile.sweep channels 3 -> (!out) {
    %in = tile.sweep channels 72 -> (!encoded) {
      %0 = tile.load %x : !in
    }
    %0 = tile.convolve (%in) weights (%w) biases (%b) : !encoded weights !w biases tensor<3xf32>
  }
  return %y : !out
}

// -----

// A core cannot hold the moments of this many channels.
!grid = !tile.grid<32 by 32, 65536 bf16>
func.func @too_wide(%x: !grid) -> !grid {
  // expected-error @below {{no tiling of 65536 channels fits the array's memories and descriptors}}
  %y, %m = tile.sweep channels 65536 -> (!grid, !tile.moments<32 by 32, 65536>) {
    %0 = tile.load %x : !grid
  }
  return %y : !grid
}
