// RUN: npuvae-opt %s --nn-quantize | FileCheck %s
// RUN: npuvae-opt %s --nn-quantize=precision=plain | FileCheck %s --check-prefix=PLAIN
// RUN: npuvae-opt %s --nn-quantize=precision=full | FileCheck %s --check-prefix=FULL
// RUN: npuvae-opt %s --nn-quantize='precision=plain precise=softmax' | FileCheck %s --check-prefix=ONE

!latent = tensor<1x4x4x4xf32>
!wide = tensor<1x4x4x512xf32>
!tokens = tensor<1x16x512xf32>
!scores = tensor<1x16x16xf32>
!large = tensor<1x8x8x512xf32>
!channels = tensor<512xf32>

// The first two convolutions are a small share of the work, and hand a split result on.
// CHECK: func.func @decoder(%arg0: tensor<1x4x4x4xf32> {nn.split_result})
// CHECK: nn.conv {{.*}} {nn.split_operands, nn.split_result}
// CHECK: nn.conv {{.*}} {nn.split_operands}
// CHECK: nn.group_norm {{.*}}nn.exact_parameters
// CHECK: nn.matmul {{.*}} {nn.split_result, transpose_rhs}
// CHECK: nn.conv {{.*}} {nn.split_weights}

// PLAIN-NOT: nn.split
// PLAIN-NOT: nn.exact

// FULL-COUNT-4: nn.split_operands

// Naming a softmax raises the product that gives its scores.
// ONE-NOT: nn.split
// ONE: nn.matmul {{.*}} {nn.split_operands, nn.split_result, transpose_rhs}
// ONE-NOT: nn.split
func.func @decoder(%x: !latent) -> (!scores, !large) {
  %w1 = nn.constant dense<1.0> : tensor<4x4x1x1xf32>
  %b1 = nn.constant dense<1.0> : tensor<4xf32>
  %w2 = nn.constant dense<1.0> : tensor<512x4x1x1xf32>
  %w3 = nn.constant dense<1.0> : tensor<512x512x3x3xf32>
  %c = nn.constant dense<1.0> : !channels
  %0 = nn.conv %x, %w1, %b1 : (!latent, tensor<4x4x1x1xf32>, tensor<4xf32>) -> !latent
  %1 = nn.conv %0, %w2, %c : (!latent, tensor<512x4x1x1xf32>, !channels) -> !wide
  %2 = nn.group_norm %1, %c, %c {groups = 2, epsilon = 1.0e-6 : f32} : !wide, !channels
  %3 = nn.reshape %2 : (!wide) -> !tokens
  %4 = nn.matmul %3, %3 {transpose_rhs} : (!tokens, !tokens) -> !scores
  %5 = nn.softmax %4 : !scores loc("softmax")
  %6 = nn.upsample %2 : (!wide) -> !large
  %7 = nn.conv %6, %w3, %c : (!large, tensor<512x512x3x3xf32>, !channels) -> !large
  return %5, %7 : !scores, !large
}
