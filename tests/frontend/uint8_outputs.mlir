// RUN: npuvae-opt %s --split-input-file --nn-uint8-outputs | FileCheck %s

// CHECK-LABEL: @rounded
// CHECK-SAME: {nn.rounded, nn.uint8}
// CHECK-NEXT: %[[FLAT:.*]] = nn.reshape %arg0
// CHECK-NEXT: return %[[FLAT]]
func.func @rounded(%x: tensor<2x3xf32>) -> (tensor<6xf32> {nn.uint8}) {
  %0 = nn.round %x : tensor<2x3xf32>
  %1 = nn.to_uint8 %0 : tensor<2x3xf32>
  %2 = nn.reshape %1 : (tensor<2x3xf32>) -> tensor<6xf32>
  return %2 : tensor<6xf32>
}

// -----

// The host cannot cast what a layer goes on to read.
// CHECK-LABEL: @read_again
// CHECK-NEXT: nn.to_uint8
func.func @read_again(%x: tensor<6xf32>) -> (tensor<6xf32> {nn.uint8}, tensor<6xf32>) {
  %0 = nn.to_uint8 %x : tensor<6xf32>
  %1 = nn.add %0, %x : (tensor<6xf32>, tensor<6xf32>) -> tensor<6xf32>
  return %0, %1 : tensor<6xf32>, tensor<6xf32>
}
