// RUN: npuvae-opt %s --nn-lower-moves | FileCheck %s

!t = tensor<1x3x5x2xf32>

// Padding the rows and then the columns is one copy.
// CHECK-LABEL: @both_axes
// CHECK-NEXT: nn.gather_pixels
// CHECK-SAME: columns = array<i64: 4, 1, 1, 1, 0, 5, 1, 1>, rows = array<i64: 0, 3, 1, 1, 0, 1, 1, 1>
// CHECK-NEXT: return
func.func @both_axes(%x: !t) -> tensor<1x4x6x2xf32> {
  %0 = nn.gather_pixels %x {rows = array<i64: 0, 3, 1, 1, 0, 1, 1, 1>, columns = array<i64: 0, 5, 1, 1>}
      : (!t) -> tensor<1x4x5x2xf32>
  %1 = nn.gather_pixels %0 {rows = array<i64: 0, 4, 1, 1>, columns = array<i64: 4, 1, 1, 1, 0, 5, 1, 1>}
      : (tensor<1x4x5x2xf32>) -> tensor<1x4x6x2xf32>
  return %1 : tensor<1x4x6x2xf32>
}

// A gather that no layer can take in becomes a product, which nn-quantize will split.
// CHECK-LABEL: @swap
// CHECK: nn.constant dense<{{.*}}0.0{{.*}}1.0{{.*}}1.0{{.*}}0.0{{.*}}> : tensor<2x2x1x1xf32>
// CHECK: nn.conv {{.*}}nn.only_moves
func.func @swap(%x: !t) -> !t {
  %0 = nn.gather %x {axis = 3, runs = array<i64: 1, 2, -1, 1>} : (!t) -> !t
  return %0 : !t
}
