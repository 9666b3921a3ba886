// RUN: npuvae-opt %s --split-input-file --verify-diagnostics

func.func @nn_groups(%x: tensor<1x2x2x30xf32>, %v: tensor<30xf32>) {
  // expected-error @+1 {{30 channels do not divide into 8 groups}}
  %0 = nn.group_norm %x, %v, %v {groups = 8, epsilon = 0.0 : f32} : tensor<1x2x2x30xf32>, tensor<30xf32>
  return
}

// -----

func.func @nn_transpose(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{the op computes shape [3, 2], but its result is [2, 3]}}
  %0 = nn.transpose %x {permutation = array<i64: 1, 0>} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @nn_slice(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{shape [2, 3] has no slice [2, 2] from 2 on axis 1}}
  %0 = nn.slice %x {axis = 1, start = 2} : (tensor<2x3xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @dd_groups(%x: tensor<1x2x2x30xbf16>, %v: tensor<30xbf16>) {
  // expected-error @+1 {{30 channels do not divide into 8 groups}}
  %0 = dd.group_norm %x, %v, %v {groups = 8, epsilon = 0.0 : f32}
      : (tensor<1x2x2x30xbf16>, tensor<30xbf16>, tensor<30xbf16>) -> tensor<1x2x2x30xbf16>
  return
}

// -----

// A row of 4 weights still takes a whole block of 9 bytes.
func.func @dd_constant() {
  // expected-error @+1 {{holds 9 bytes, but its type takes 18}}
  %0 = dd.constant "w" dense<0> : tensor<9xi8> -> tensor<2x1x1x4x!dd.bfp16>
  return
}
