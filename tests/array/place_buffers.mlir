// RUN: npuvae-opt %s --array-place-buffers --split-input-file | FileCheck %s

// Each host buffer is filled from its start, at multiples of 64 bytes.
// CHECK-LABEL: array.program
// CHECK-NEXT: array.buffer weights bytes 100 at 0
// CHECK-NEXT: array.buffer input bytes 8 at 0
// CHECK-NEXT: array.buffer weights bytes 64 at 128
// CHECK-NEXT: array.buffer output bytes 8 at 0
// CHECK-NEXT: array.buffer weights bytes 4 at 192
array.program input <> output <> {
  %0 = array.buffer weights bytes 100
  %1 = array.buffer input bytes 8
  %2 = array.buffer weights bytes 64
  %3 = array.buffer output bytes 8
  %4 = array.buffer weights bytes 4
}

// -----

// The third buffer reuses the first. The residual is idle in the second job, but still alive.
// CHECK-LABEL: array.program
// CHECK-NEXT: array.buffer scratch bytes 4000 at 0
// CHECK-NEXT: array.buffer scratch bytes 2048 at 4032
// CHECK-NEXT: array.buffer scratch bytes 1024 at 0
// CHECK-NEXT: array.buffer scratch bytes 512 at 6080
array.program input <> output <> {
  %first = array.buffer scratch bytes 4000
  %second = array.buffer scratch bytes 2048
  %third = array.buffer scratch bytes 1024
  %residual = array.buffer scratch bytes 512
  %0 = arith.constant 0 : index
  %1 = arith.constant 1 : index
  array.job cycles 1 {
    array.descriptor (%0, %0) %0 on %residual[%0] length 1
  }
  array.job cycles 1 {
    array.descriptor (%0, %0) %0 on %first[%0] length 1
    array.descriptor (%0, %0) %1 on %second[%0] length 1
  }
  array.job cycles 1 {
    array.descriptor (%0, %0) %0 on %second[%0] length 1
    scf.for %i = %0 to %1 step %1 {
      array.descriptor (%0, %0) %1 on %third[%0] length 1
      array.descriptor (%0, %0) %0 on %residual[%0] length 1
    }
  }
}
