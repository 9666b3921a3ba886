// The database is the lines of this file that start with DB.
// RUN: sed -n 's|^// DB: ||p' %s > %t.txt
// RUN: npuvae-opt %s --apply-tuned-tilings=database=%t.txt --split-input-file \
// RUN:   --verify-diagnostics | FileCheck %s

// DB: npuvae-tuning 1
// DB: 32-8-32-1x1-32-8-32-1-0x0-1x1-1x1-1-NHWC-NHWC-NHWC-BF16-F xdna2 1 resident,blocks=4,planes=2,rows=3,width=32,ms=1,workspace=0 streamed,blocks=4,planes=1,rows=1,width=32,ms=2,workspace=0
// DB: 32-9-32-1x1-32-9-32-1-0x0-1x1-1x1-1-NHWC-NHWC-NHWC-BF16-F xdna2 1 resident,blocks=3,planes=2,rows=3,width=32,ms=1,workspace=0

// The fastest tiling on record is taken. With a step fused in, it is another problem.
// CHECK-LABEL: @on_record
// CHECK: tile.sweep channels 32 tiling <rows = 3, width = 32, planes = 2, blocks = 4, resident = true> ->
// CHECK: tile.sweep channels 32 ->
!in = !tile.grid<256 by 32, 32 bfp16>
!out = !tile.grid<256 by 32, 32 bf16>
!w = tensor<32x32x!dd.bfp16>
func.func @on_record(%x: !in) -> (!out, !out) {
  %w = dd.constant "w" dense<0> : tensor<1152xi8> -> !w
  %b = dd.constant "b" dense<0> : tensor<128xi8> -> tensor<32xf32>
  %y = tile.sweep channels 32 -> (!out) {
    %0 = tile.convolve (%x) weights (%w) biases (%b) : !in weights !w biases tensor<32xf32>
  }
  %z = tile.sweep channels 32 -> (!out) {
    %0 = tile.convolve (%x) weights (%w) biases (%b) : !in weights !w biases tensor<32xf32>
    %1 = tile.pointwise "silu" %0
  }
  return %y, %z : !out, !out
}

// -----

// Three blocks do not divide the input's four, so the sweep is left to the cost model.
// CHECK-LABEL: @does_not_fit
// CHECK: tile.sweep channels 32 ->
!in = !tile.grid<288 by 32, 32 bfp16>
!out = !tile.grid<288 by 32, 32 bf16>
!w = tensor<32x32x!dd.bfp16>
// expected-warning @below {{is no tiling that fits this convolution}}
func.func @does_not_fit(%x: !in) -> !out {
  %w = dd.constant "w" dense<0> : tensor<1152xi8> -> !w
  %b = dd.constant "b" dense<0> : tensor<128xi8> -> tensor<32xf32>
  %y = tile.sweep channels 32 -> (!out) {
    %0 = tile.convolve (%x) weights (%w) biases (%b) : !in weights !w biases tensor<32xf32>
  }
  return %y : !out
}
