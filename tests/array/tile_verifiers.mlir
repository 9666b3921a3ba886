// RUN: npuvae-opt %s --split-input-file --verify-diagnostics -o %t
// Every rule of the tile dialect, broken once.

!grid = !tile.grid<64 by 8, 32 bf16>
func.func @f(%x: !grid) {
  // expected-error @below {{must give a grid, moments, or one of each}}
  %y, %z = tile.sweep channels 32 -> (!grid, !grid) {
    %0 = tile.load %x : !grid
  }
  return
}

// -----

!grid = !tile.grid<64 by 8, 32 bf16>
func.func @f(%piece: !tile.piece) {
  // expected-error @below {{must have a source, with only nested sweeps before it}}
  %y = tile.sweep channels 32 -> (!grid) {
    %0 = tile.pointwise "silu" %piece
  }
  return
}

// -----

!grid = !tile.grid<64 by 8, 32 bf16>
func.func @f(%x: !grid) {
  // expected-error @below {{must have a source, with only nested sweeps before it}}
  %y = tile.sweep channels 32 -> (!grid) {
    %one = arith.constant 1 : index
    %0 = tile.load %x : !grid
  }
  return
}

// -----

!grid = !tile.grid<64 by 8, 32 bf16>
func.func @f(%x: !grid) {
  %y = tile.sweep channels 32 -> (!grid) {
    %0 = tile.load %x : !grid
    // expected-error @below {{must be a step that takes the piece before it}}
    %1 = tile.load %x : !grid
  }
  return
}

// -----

!grid = !tile.grid<64 by 8, 32 bf16>
func.func @f(%x: !grid) {
  %y = tile.sweep channels 32 -> (!grid) {
    %0 = tile.load %x : !grid
    %1 = tile.pointwise "silu" %0
    // expected-error @below {{must be a step that takes the piece before it}}
    %2 = tile.pointwise "silu" %0
  }
  return
}

// -----

!grid = !tile.grid<64 by 8, 32 bf16>
func.func @f(%x: !grid, %table: !tile.table) {
  // expected-error @below {{may use one table, and only on what it loads}}
  %y = tile.sweep channels 32 -> (!grid) {
    %0 = tile.load %x : !grid
    %1 = tile.affine %0, %table
    %2 = tile.affine %1, %table
  }
  return
}

// -----

!grid = !tile.grid<64 by 8, 32 bf16>
func.func @f(%x: !grid, %table: !tile.table) {
  // expected-error @below {{may use one table, and only on what it loads}}
  %y = tile.sweep channels 32 -> (!grid) {
    %0 = tile.softmax %x : !grid
    %1 = tile.affine %0, %table
  }
  return
}

// -----

!grid = !tile.grid<64 by 8, 32 bf16>
func.func @f(%x: !grid) {
  // expected-error @below {{can store a border only around what it loads}}
  %y = tile.sweep channels 32 -> (!tile.grid<64 by 8, 32 bfp16 border 1>) {
    %0 = tile.softmax %x : !grid
  }
  return
}

// -----

!grid = !tile.grid<64 by 8, 32 bf16>
func.func @f(%x: !grid) {
  %y = tile.sweep channels 32 -> (!grid) {
    %0 = tile.load %x : !grid
    // expected-error @below {{nonesuch}}
    %1 = tile.pointwise "nonesuch" %0
  }
  return
}

// -----

!grid = !tile.grid<64 by 8, 32 bf16>
func.func @f(%x: !grid) {
  %y = tile.sweep channels 32 -> (!grid) {
    %0 = tile.load %x : !grid
    // expected-error @below {{that names a binary op}}
    %1 = tile.binary "nonesuch" %0, %x : !grid
  }
  return
}

// -----

!grid = !tile.grid<64 by 8, 32 bf16>
!encoded = !tile.grid<64 by 8, 32 bfp16>
func.func @f(%x: !grid) {
  %y = tile.sweep channels 32 -> (!grid) {
    // expected-error @below {{is nested, so it must give one input of a tile.convolve}}
    %in = tile.sweep channels 32 -> (!encoded) {
      %0 = tile.load %x : !grid
    }
    %0 = tile.load %x : !grid
  }
  return
}

// -----

!grid = !tile.grid<64 by 8, 32 bf16>
!encoded = !tile.grid<64 by 8, 32 bfp16>
!w = tensor<32x32x!dd.bfp16>
!b = tensor<32xf32>
func.func @f(%x: !grid) {
  %w = dd.constant "w" dense<0> : tensor<1152xi8> -> !w
  %b = dd.constant "b" dense<0> : tensor<128xi8> -> !b
  %y = tile.sweep channels 32 -> (!grid) {
    // expected-error @below {{is nested, so it may read one grid only, with tile.load}}
    %in = tile.sweep channels 32 -> (!encoded) {
      %0 = tile.load %x : !grid
      %1 = tile.binary "add" %0, %x : !grid
    }
    %0 = tile.convolve (%in) weights (%w) biases (%b) : !encoded weights !w biases !b
  }
  return
}

// -----

!grid = !tile.grid<64 by 8, 32 bf16>
func.func @f() {
  %y = tile.sweep channels 32 -> (!grid) {
    // expected-error @below {{needs an input}}
    %0 = "tile.convolve"() : () -> !tile.piece
  }
  return
}

// -----

!grid = !tile.grid<64 by 8, 32 bf16>
!encoded = !tile.grid<64 by 8, 32 bfp16>
!w = tensor<32x32x!dd.bfp16>
!b = tensor<32xf32>
func.func @f(%in: !encoded, %w: !w, %b: !b) {
  %y = tile.sweep channels 32 -> (!grid) {
    // expected-error @below {{needs constant biases, and constant weights of rank 2, 4 or 5}}
    %0 = tile.convolve (%in) weights (%w) biases (%b) : !encoded weights !w biases !b
  }
  return
}

// -----

!grid = !tile.grid<64 by 8, 32 bf16>
!in = !tile.grid<64 by 8, 8 bfp16 border 1>
!w = tensor<32x5x5x8x!dd.bfp16>
!b = tensor<32xf32>
func.func @f(%x: !in) {
  %w = dd.constant "w" dense<0> : tensor<7200xi8> -> !w
  %b = dd.constant "b" dense<0> : tensor<128xi8> -> !b
  %y = tile.sweep channels 32 -> (!grid) {
    // expected-error @below {{has 5 taps per side, but a border of 1}}
    %0 = tile.convolve (%x) weights (%w) biases (%b) : !in weights !w biases !b
  }
  return
}

// -----

!grid = !tile.grid<64 by 8, 32 bf16>
!in = !tile.grid<64 by 8, 8 bfp16 border 3>
!w = tensor<32x1x7x8x!dd.bfp16>
!b = tensor<32xf32>
func.func @f(%x: !in) {
  %w = dd.constant "w" dense<0> : tensor<2016xi8> -> !w
  %b = dd.constant "b" dense<0> : tensor<128xi8> -> !b
  %y = tile.sweep channels 32 -> (!grid) {
    // expected-error @below {{may have at most 6 taps across}}
    %0 = tile.convolve (%x) weights (%w) biases (%b) : !in weights !w biases !b
  }
  return
}

// -----

!grid = !tile.grid<64 by 8, 32 bf16>
!in = !tile.grid<64 by 8, 8 bfp16 border 1>
!w = tensor<32x3x3x8x!dd.bfp16>
!b = tensor<32xf32>
func.func @f(%x: !in) {
  %w = dd.constant "w" dense<0> : tensor<2592xi8> -> !w
  %b = dd.constant "b" dense<0> : tensor<128xi8> -> !b
  %one = dd.constant "one" dense<0> : tensor<288xi8> -> tensor<32x1x1x8x!dd.bfp16>
  %y = tile.sweep channels 32 -> (!grid) {
    // expected-error @below {{has a later input that is neither pointwise nor like the first}}
    %0 = tile.convolve (%x, %x) weights (%w, %one) biases (%b, %b)
        : !in, !in weights !w, tensor<32x1x1x8x!dd.bfp16> biases !b, !b
  }
  return
}

// -----

!grid = !tile.grid<64 by 8, 32 bf16>
!in = !tile.grid<64 by 8, 8 bfp16>
!w = tensor<32x3x3x8x!dd.bfp16>
!b = tensor<32xf32>
func.func @f(%x: !in) {
  %w = dd.constant "w" dense<0> : tensor<2592xi8> -> !w
  %b = dd.constant "b" dense<0> : tensor<128xi8> -> !b
  %y = tile.sweep channels 32 -> (!grid) {
    // expected-error @below {{has an input with no border that is not as large as its taps need}}
    %0 = tile.convolve (%x) weights (%w) biases (%b) : !in weights !w biases !b
  }
  return
}

// -----

!grid = !tile.grid<64 by 8, 32 bf16>
func.func @f(%x: !grid) {
  %y = tile.sweep channels 32 -> (!grid) {
    // expected-error @below {{a slice axis needs a positive count and stride}}
    %0 = tile.unfold %x {down = #tile.slice_axis<count = 0, stride = 1>,
                         across = #tile.slice_axis<count = 1, stride = 1>, copies = 1} : !grid
  }
  return
}

// -----

!grid = !tile.grid<64 by 8, 32 bf16>
func.func @f(%x: !grid) {
  %y = tile.sweep channels 32 -> (!grid) {
    // expected-error @below {{attribute 'block_height' failed to satisfy constraint}}
    %0 = tile.spread %x {block_height = 0, block_width = 1} : !grid
  }
  return
}

// -----

!grid = !tile.grid<64 by 8, 32 bf16>
!split = !tile.grid<64 by 8, 32 bfp16 parts high_low_high>
func.func @f(%x: !grid) {
  // expected-error @below {{stores parts, so it can gather no moments}}
  %y, %m = tile.sweep channels 32 -> (!split, !tile.moments<64 by 8, 32>) {
    %0 = tile.load %x : !grid
  }
  return
}
