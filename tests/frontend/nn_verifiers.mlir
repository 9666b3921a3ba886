// RUN: npuvae-opt %s --split-input-file --verify-diagnostics

// Each error of the nn verifiers.

func.func @f() {
  // expected-error @below {{the constant's elements are missing}}
  %0 = nn.constant dense_resource<absent> : tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<2x4xf32>) {
  // expected-error @below {{shapes [2, 3] and [2, 4] do not broadcast}}
  %0 = nn.add %a, %b : (tensor<2x3xf32>, tensor<2x4xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{has the unknown kind 'nonesuch'}}
  %0 = nn.pointwise "nonesuch" %a : tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{must have a float for each parameter of elu, and no other}}
  %0 = nn.pointwise "elu" %a : tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{the bounds must be finite and in order, but are 1 and 0}}
  %0 = nn.pointwise "clip" %a {min = 1.0 : f32, max = 0.0 : f32} : tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{alpha must be finite, but is inf}}
  %0 = nn.pointwise "elu" %a {alpha = 0x7F800000 : f32} : tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @below {{shape [2, 3] cannot be reshaped to [5]}}
  %0 = nn.reshape %a : (tensor<2x3xf32>) -> tensor<5xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @below {{[1, 1] is no permutation of 2 axes}}
  %0 = nn.transpose %a {permutation = array<i64: 1, 1>} : (tensor<2x3xf32>) -> tensor<3x3xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @below {{the op computes shape [3, 2], but its result is [2, 3]}}
  %0 = nn.transpose %a {permutation = array<i64: 1, 0>} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @below {{shape [2, 3] has no slice [2, 2] from 2 on axis 1}}
  %0 = nn.slice %a {axis = 1, start = 2} : (tensor<2x3xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @f(%a: tensor<3xf32>) {
  // expected-error @below {{shape [4] has no room for [3] at [2]}}
  %0 = nn.pad %a {before = array<i64: 2>} : (tensor<3xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @below {{the op computes shape [1, 3], but its result is [1, 2]}}
  %0 = nn.mean %a : (tensor<2x3xf32>) -> tensor<1x2xf32>
  return
}

// -----

func.func @f(%a: tensor<1x4x4x8xf32>, %b: tensor<8x4x3x3xf32>, %c: tensor<8xf32>) {
  // expected-error @below {{the weights take 4 channels, but the input has 8}}
  %0 = nn.conv %a, %b, %c
      : (tensor<1x4x4x8xf32>, tensor<8x4x3x3xf32>, tensor<8xf32>) -> tensor<1x4x4x8xf32>
  return
}

// -----

func.func @f(%a: tensor<1x4x4x8xf32>, %b: tensor<8x8xf32>, %c: tensor<4xf32>) {
  // expected-error @below {{the weights give 8 channels, but the bias has 4}}
  %0 = nn.linear %a, %b, %c
      : (tensor<1x4x4x8xf32>, tensor<8x8xf32>, tensor<4xf32>) -> tensor<1x4x4x8xf32>
  return
}

// -----

func.func @f(%a: tensor<1x4x4x8xf32>, %b: tensor<8x8x3x3xf32>, %c: tensor<8xf32>) {
  // expected-error @below {{strides must be from 1 to 65536, but are [0, 1]}}
  %0 = nn.conv %a, %b, %c {strides = array<i64: 0, 1>}
      : (tensor<1x4x4x8xf32>, tensor<8x8x3x3xf32>, tensor<8xf32>) -> tensor<1x4x4x8xf32>
  return
}

// -----

func.func @f(%a: tensor<1x4x4x8xf32>, %b: tensor<8x8x3x3xf32>, %c: tensor<8xf32>) {
  // expected-error @below {{8 output channels do not divide into 3 groups}}
  %0 = nn.conv %a, %b, %c {groups = 3}
      : (tensor<1x4x4x8xf32>, tensor<8x8x3x3xf32>, tensor<8xf32>) -> tensor<1x4x4x8xf32>
  return
}

// -----

func.func @f(%a: tensor<1x4x4x8xf32>, %b: tensor<8x8x5x5xf32>, %c: tensor<8xf32>) {
  // expected-error @below {{the kernel spans 5x5 pixels, but the padded image has only 4x4}}
  %0 = nn.conv %a, %b, %c {pads = array<i64: 0, 0, 0, 0>}
      : (tensor<1x4x4x8xf32>, tensor<8x8x5x5xf32>, tensor<8xf32>) -> tensor<1x4x4x8xf32>
  return
}

// -----

func.func @f(%a: tensor<1x4x4x8xf32>) {
  // expected-error @below {{8 channels do not divide among 3x1 pixels}}
  %0 = nn.depth_to_space %a {block_height = 3, block_width = 1}
      : (tensor<1x4x4x8xf32>) -> tensor<1x12x4x2xf32>
  return
}

// -----

func.func @f(%a: tensor<1x4x4x8xf32>) {
  // expected-error @below {{repeating the pixels of [1, 4, 4, 8] does not give [1, 6, 6, 8]}}
  %0 = nn.upsample %a : (tensor<1x4x4x8xf32>) -> tensor<1x6x6x8xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>) {
  // expected-error @below {{shapes [2, 3] and [2, 3] have no matrix product}}
  %0 = nn.matmul %a, %b : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<1x4x4x8xf32>, %b: tensor<4xf32>, %c: tensor<4xf32>) {
  // expected-error @below {{the input has 8 channels, but the scale has 4}}
  %0 = nn.affine %a, %b, %c : tensor<1x4x4x8xf32>, tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<1x4x4x8xf32>, %b: tensor<8xf32>, %c: tensor<8xf32>) {
  // expected-error @below {{8 channels do not divide into 3 groups}}
  %0 = nn.group_norm %a, %b, %c {groups = 3, epsilon = 0.0 : f32}
      : tensor<1x4x4x8xf32>, tensor<8xf32>
  return
}
