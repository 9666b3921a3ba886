// RUN: npuvae-opt %s --split-input-file --verify-diagnostics

// Each error of the dd verifiers. tests/ops/op_rules_test.cpp has the rules that the ops' own types
// keep IR from breaking.

func.func @f() {
  // expected-error @below {{cannot have elements of type 'i32'}}
  %0 = dd.constant "w" dense<0> : tensor<4xi8> -> tensor<1xi32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{needs two axes or more to hold blocks}}
  %0 = dd.constant "w" dense<0> : tensor<9xi8> -> tensor<8x!dd.bfp16>
  return
}

// -----

func.func @f() {
  // expected-error @below {{must hold its bytes as i8, not 'i32'}}
  %0 = dd.constant "w" dense<0> : tensor<1xi32> -> tensor<1xf32>
  return
}

// -----

// A row of 4 weights still takes a whole block of 9 bytes.
func.func @f() {
  // expected-error @below {{holds 9 bytes, but its type takes 18}}
  %0 = dd.constant "w" dense<0> : tensor<9xi8> -> tensor<2x1x1x4x!dd.bfp16>
  return
}

// -----

func.func @f(%a: tensor<1x4x4x8xbf16>) {
  // expected-error @below {{has the unknown kind 'nonesuch'}}
  %0 = dd.pointwise "nonesuch" %a : (tensor<1x4x4x8xbf16>) -> tensor<1x4x4x8xbf16>
  return
}

// -----

func.func @f(%a: tensor<1x4x4x8xbf16>, %b: tensor<1x4x4x8xbf16>) {
  // expected-error @below {{that names a binary op}}
  %0 = dd.binary "nonesuch" %a, %b
      : (tensor<1x4x4x8xbf16>, tensor<1x4x4x8xbf16>) -> tensor<1x4x4x8xbf16>
  return
}

// -----

func.func @f(%a: tensor<1x0x8xbf16>) {
  // expected-error @below {{an input must have positive extents}}
  %0 = dd.softmax %a : (tensor<1x0x8xbf16>) -> tensor<1x0x8xbf16>
  return
}

// -----

func.func @f(%a: tensor<1x16777216x33554432xbf16>) {
  // expected-error @below {{an input must have at most 2^48 elements}}
  %0 = dd.softmax %a : (tensor<1x16777216x33554432xbf16>) -> tensor<1x16x16xbf16>
  return
}

// -----

func.func @f(%a: tensor<4x8xbf16>) {
  // expected-error @below {{an input must be an image (rank 4) or tokens (rank 3)}}
  %0 = dd.softmax %a : (tensor<4x8xbf16>) -> tensor<4x8xbf16>
  return
}

// -----

func.func @f(%a: tensor<1x4x4x8xbf16>) {
  // expected-error @below {{the result must be BFP16, but is BF16}}
  %0 = dd.convert %a : (tensor<1x4x4x8xbf16>) -> tensor<1x4x4x8xbf16>
  return
}

// -----

func.func @f(%a: tensor<1x16x16xbf16>) {
  // expected-error @below {{the input must have rank 4}}
  %0 = dd.upsample %a : (tensor<1x16x16xbf16>) -> tensor<1x16x16xbf16>
  return
}

// -----

func.func @f(%a: tensor<1x4x4x8xbf16>, %b: tensor<1x16x16xbf16>) {
  // expected-error @below {{the second input must be BF16 [1, 4, 4, 8], but is BF16 [1, 16, 16]}}
  %0 = dd.binary "add" %a, %b
      : (tensor<1x4x4x8xbf16>, tensor<1x16x16xbf16>) -> tensor<1x4x4x8xbf16>
  return
}

// -----

func.func @f(%a: tensor<1x4x4x8xbf16>, %b: tensor<4xf32>, %c: tensor<8xf32>) {
  // expected-error @below {{the scale must be F32 [8], but is F32 [4]}}
  %0 = dd.affine %a, %b, %c
      : (tensor<1x4x4x8xbf16>, tensor<4xf32>, tensor<8xf32>) -> tensor<1x4x4x8xbf16>
  return
}

// -----

func.func @f(%a: tensor<1x4x4x8xbf16>, %b: tensor<8xf32>, %c: tensor<8xf32>) {
  // expected-error @below {{8 channels do not divide into 3 groups}}
  %0 = dd.group_norm %a, %b, %c {groups = 3, epsilon = 0.0 : f32}
      : (tensor<1x4x4x8xbf16>, tensor<8xf32>, tensor<8xf32>) -> tensor<1x4x4x8xbf16>
  return
}

// -----

func.func @f(%a: tensor<1x4x4x8xbf16>, %b: tensor<8xf32>, %c: tensor<8xf32>) {
  // expected-error @below {{epsilon must be finite and not negative, but is -1}}
  %0 = dd.group_norm %a, %b, %c {groups = 2, epsilon = -1.0 : f32}
      : (tensor<1x4x4x8xbf16>, tensor<8xf32>, tensor<8xf32>) -> tensor<1x4x4x8xbf16>
  return
}

// -----

func.func @f(%a: tensor<1x4x4x8xbf16>, %b: tensor<8xf32>, %c: tensor<8xbf16>) {
  // expected-error @below {{beta must be F32 [8], but is BF16 [8]}}
  %0 = dd.group_norm %a, %b, %c {groups = 2, epsilon = 0.0 : f32}
      : (tensor<1x4x4x8xbf16>, tensor<8xf32>, tensor<8xbf16>) -> tensor<1x4x4x8xbf16>
  return
}

// -----

func.func @f(%a: tensor<1x4x4x8xbf16>) {
  // expected-error @below {{8 channels do not divide among 3x1 pixels}}
  %0 = dd.depth_to_space %a {block_height = 3, block_width = 1}
      : (tensor<1x4x4x8xbf16>) -> tensor<1x4x4x8xbf16>
  return
}

// -----

func.func @f(%a: tensor<1x4x4x8x!dd.bfp16>, %b: tensor<8x3x3x16x!dd.bfp16>, %c: tensor<8xf32>) {
  // expected-error @below {{the op sums over 16 channels, but the input has only 8}}
  %0 = dd.conv %a, %b, %c
      : (tensor<1x4x4x8x!dd.bfp16>, tensor<8x3x3x16x!dd.bfp16>, tensor<8xf32>) -> tensor<1x4x4x8xbf16>
  return
}

// -----

func.func @f(%a: tensor<1x4x4x8x!dd.bfp16>,
             %b: tensor<8x8192x8192x8x!dd.bfp16>,
             %c: tensor<8xf32>) {
  // expected-error @below {{a constant must have at most 2^27 elements}}
  %0 = dd.conv %a, %b, %c
      : (tensor<1x4x4x8x!dd.bfp16>, tensor<8x8192x8192x8x!dd.bfp16>, tensor<8xf32>) -> tensor<1x4x4x8xbf16>
  return
}

// -----

func.func @f(%a: tensor<1x4x4x8x!dd.bfp16, "split">,
             %b: tensor<8x3x3x8x!dd.bfp16>,
             %c: tensor<8xf32>) {
  // expected-error @below {{a split input needs split weights}}
  %0 = dd.conv %a, %b, %c
      : (tensor<1x4x4x8x!dd.bfp16, "split">, tensor<8x3x3x8x!dd.bfp16>, tensor<8xf32>) -> tensor<1x4x4x8xbf16>
  return
}

// -----

func.func @f(%a: tensor<1x16x8x!dd.bfp16, "split">, %b: tensor<1x16x8x!dd.bfp16>) {
  // expected-error @below {{both inputs must be split or neither}}
  %0 = dd.act_matmul %a, %b
      : (tensor<1x16x8x!dd.bfp16, "split">, tensor<1x16x8x!dd.bfp16>) -> tensor<1x16x16xbf16>
  return
}

// -----

func.func @f(%a: tensor<1x16x8x!dd.bfp16>, %b: tensor<2x16x8x!dd.bfp16>) {
  // expected-error @below {{the inputs must have one batch size, but have 1 and 2}}
  %0 = dd.act_matmul %a, %b
      : (tensor<1x16x8x!dd.bfp16>, tensor<2x16x8x!dd.bfp16>) -> tensor<1x16x16xbf16>
  return
}

// -----

func.func @f(%a: tensor<1x4x4x8xbf16, "split">) {
  // expected-error @below {{the op cannot read split BF16}}
  %0 = dd.pointwise "relu" %a : (tensor<1x4x4x8xbf16, "split">) -> tensor<1x4x4x8xbf16>
  return
}

// -----

func.func @f(%a: tensor<1x16x16xbf16>) {
  // expected-error @below {{only a MatMul's tokens may be transposed}}
  %0 = dd.softmax %a : (tensor<1x16x16xbf16>) -> tensor<1x16x16x!dd.bfp16t>
  return
}

// -----

func.func @f(%a: tensor<1x4x4x8xbf16>) {
  // expected-error @below {{the op computes shape [1, 8, 8, 8], but the result is BF16 [1, 4, 4, 8]}}
  %0 = dd.upsample %a : (tensor<1x4x4x8xbf16>) -> tensor<1x4x4x8xbf16>
  return
}

// -----

func.func @f(%a: tensor<1x16x16xbf16>) {
  // expected-error @below {{only a product can write split BF16}}
  %0 = dd.softmax %a : (tensor<1x16x16xbf16>) -> tensor<1x16x16xbf16, "split">
  return
}

// -----

func.func @f(%a: tensor<1x4x4x8xbf16, "split">) {
  // expected-error @below {{a conversion of split BF16 must be split too}}
  %0 = dd.convert %a : (tensor<1x4x4x8xbf16, "split">) -> tensor<1x4x4x8x!dd.bfp16>
  return
}

// -----

func.func @f(%a: tensor<1x4x4x8xbf16, "split">) {
  // expected-error @below {{an op on split BF16 cannot regroup its pixels}}
  %0 = dd.convert %a : (tensor<1x4x4x8xbf16, "split">) -> tensor<1x16x8x!dd.bfp16, "split">
  return
}
