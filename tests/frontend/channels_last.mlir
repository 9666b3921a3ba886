// RUN: npuvae-opt %s --split-input-file --nn-channels-last | FileCheck %s

// Normalising [batch, groups, rest] is a group norm, and the reshapes around it go away.
// CHECK-LABEL: @group_norm(%arg0: tensor<2x3x5x12xf32> {nn.channels_first})
// CHECK-SAME: -> (tensor<2x3x5x12xf32> {nn.channels_first})
// CHECK-NOT: nn.reshape
// CHECK: %[[NORM:.*]] = nn.group_norm %arg0, {{.*}} groups = 4
// CHECK-NEXT: return %[[NORM]]
func.func @group_norm(%x: tensor<2x12x3x5xf32>) -> tensor<2x12x3x5xf32> {
  %0 = nn.reshape %x : (tensor<2x12x3x5xf32>) -> tensor<2x4x45xf32>
  %1 = nn.normalize %0 {epsilon = 1.0e-6 : f32} : tensor<2x4x45xf32>
  %2 = nn.reshape %1 : (tensor<2x4x45xf32>) -> tensor<2x12x3x5xf32>
  return %2 : tensor<2x12x3x5xf32>
}

// -----

// A constant that varies by group is spread over each group's channels.
// CHECK-LABEL: @scale_per_group
// CHECK: %[[SCALE:.*]] = nn.constant dense<[2.000000e+00, 2.000000e+00, 3.000000e+00, 3.000000e+00]>
// CHECK: nn.affine %arg0, %[[SCALE]]
func.func @scale_per_group(%x: tensor<1x4x3x5xf32>) -> tensor<1x4x3x5xf32> {
  %scale = nn.constant dense<[[2.0], [3.0]]> : tensor<2x1xf32>
  %0 = nn.reshape %x : (tensor<1x4x3x5xf32>) -> tensor<1x2x30xf32>
  %1 = nn.mul %0, %scale : (tensor<1x2x30xf32>, tensor<2x1xf32>) -> tensor<1x2x30xf32>
  %2 = nn.reshape %1 : (tensor<1x2x30xf32>) -> tensor<1x4x3x5xf32>
  return %2 : tensor<1x4x3x5xf32>
}

// -----

// Statistics that span the whole batch are no group norm.
// CHECK-LABEL: @across_the_batch
// CHECK: nn.unsupported "a normalisation must span all the pixels of a run of channels, or the channels of one pixel"
func.func @across_the_batch(%x: tensor<2x4x3x5xf32>) -> tensor<2x4x3x5xf32> {
  %0 = nn.reshape %x : (tensor<2x4x3x5xf32>) -> tensor<120xf32>
  %1 = nn.normalize %0 {epsilon = 1.0e-6 : f32} : tensor<120xf32>
  %2 = nn.reshape %1 : (tensor<120xf32>) -> tensor<2x4x3x5xf32>
  return %2 : tensor<2x4x3x5xf32>
}

// -----

!image = tensor<1x4x3x5xf32>
!rows = tensor<1x4x15xf32>
!scores = tensor<1x15x15xf32>
// With channels first, the second product comes mirrored, and is turned round.
// CHECK-LABEL: @attention_with_channels_first
// CHECK: %[[SCORES:.*]] = nn.matmul {{.*}} {transpose_rhs} : (tensor<1x15x4xf32>, tensor<1x15x4xf32>)
// CHECK: %[[WEIGHTS:.*]] = nn.softmax %[[SCORES]]
// CHECK: %[[MIXED:.*]] = nn.matmul %[[WEIGHTS]], %{{[0-9]+}} : (tensor<1x15x15xf32>, tensor<1x15x4xf32>)
// CHECK: nn.reshape %[[MIXED]] : (tensor<1x15x4xf32>) -> tensor<1x3x5x4xf32>
func.func @attention_with_channels_first(%x: !image) -> !image {
  %0 = nn.reshape %x : (!image) -> !rows
  %1 = nn.transpose %0 {permutation = array<i64: 0, 2, 1>} : (!rows) -> tensor<1x15x4xf32>
  %2 = nn.matmul %1, %0 : (tensor<1x15x4xf32>, !rows) -> !scores
  %3 = nn.softmax %2 : !scores
  %4 = nn.transpose %3 {permutation = array<i64: 0, 2, 1>} : (!scores) -> !scores
  %5 = nn.matmul %0, %4 : (!rows, !scores) -> !rows
  %6 = nn.reshape %5 : (!rows) -> !image
  return %6 : !image
}

// -----

!t = tensor<1x4x4x4xf32>
// A convolution that reads the input as it is shows that the channels are last already.
// CHECK-LABEL: @channels_last_model
// CHECK-NOT: nn.channels_first
// CHECK: nn.conv %arg0
func.func @channels_last_model(%x: !t) -> !t {
  %weights = nn.constant dense<1.0> : tensor<4x4x1x1xf32>
  %bias = nn.constant dense<0.0> : tensor<4xf32>
  %0 = nn.conv %x, %weights, %bias : (!t, tensor<4x4x1x1xf32>, tensor<4xf32>) -> !t
  return %0 : !t
}

// -----

!t = tensor<1x3x5x4xf32>
!planes = tensor<4x3x5xf32>
// An input that only joins a convolution's result is stored as that result is.
// CHECK-LABEL: @batchless
// CHECK-SAME: %arg1: tensor<1x3x5x4xf32> {nn.extents = array<i64: 4, 15>, nn.shape = array<i64: 4, 3, 5>, nn.strides = array<i64: 1, 4>}
// CHECK: nn.add %{{.*}}, %arg1
func.func @batchless(%x: !t, %skip: !planes) -> !planes {
  %weights = nn.constant dense<1.0> : tensor<4x4x1x1xf32>
  %bias = nn.constant dense<0.0> : tensor<4xf32>
  %0 = nn.conv %x, %weights, %bias : (!t, tensor<4x4x1x1xf32>, tensor<4xf32>) -> !t
  %1 = nn.transpose %0 {permutation = array<i64: 0, 3, 1, 2>} : (!t) -> tensor<1x4x3x5xf32>
  %2 = nn.reshape %1 : (tensor<1x4x3x5xf32>) -> !planes
  %3 = nn.add %2, %skip : (!planes, !planes) -> !planes
  return %3 : !planes
}
