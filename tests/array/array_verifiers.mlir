// RUN: npuvae-opt %s --split-input-file --verify-diagnostics -o %t
// Every rule that an op of the array dialect has by itself, broken once.

array.program input <> output <> {
  // expected-error @below {{may hold data only in the weights, and as a dense_resource}}
  %0 = array.buffer scratch bytes 8 {data = dense_resource<bytes> : tensor<8xi8>}
}
{-# dialect_resources: {builtin: {bytes: "0x010000000102030405060708"}} #-}

// -----

array.program input <> output <> {
  // expected-error @below {{may hold data only in the weights, and as a dense_resource}}
  %0 = array.buffer weights bytes 8 {data = dense<0> : tensor<8xi8>}
}

// -----

array.program input <> output <> {
  %0 = array.buffer weights bytes 8 {data = dense_resource<bytes> : tensor<8xi8>}
  // expected-error @below {{holds 8 bytes in 7}}
  %1 = array.buffer weights bytes 7 {data = dense_resource<bytes> : tensor<8xi8>}
}
{-# dialect_resources: {builtin: {bytes: "0x010000000102030405060708"}} #-}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  // expected-error @below {{has 5 dimensions, but may have 4}}
  array.descriptor (%c0, %c0) %c0 length 1 dimensions [
      <wrap = 2, step = 1>, <wrap = 2, step = 1>, <wrap = 2, step = 1>, <wrap = 2, step = 1>, <step = 1>]
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  // expected-error @below {{needs a wrap in every dimension but the outermost}}
  array.descriptor (%c0, %c0) %c0 length 1 dimensions [<step = 1>, <step = 2>]
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  // expected-error @below {{needs a wrap in every dimension but the outermost}}
  array.descriptor (%c0, %c0) %c0 length 1 dimensions [<wrap = 2, step = 1>]
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  // expected-error @below {{needs a buffer and an offset together}}
  "array.descriptor"(%c0, %c0, %c0, %c0)
      <{length = 1, operandSegmentSizes = array<i32: 1, 1, 1, 0, 0, 1>}>
      : (index, index, index, index) -> ()
}

// -----

func.func @f(%x: !array.buffer, %c0: index) {
  // expected-error @below {{must lie on an array.buffer}}
  array.descriptor (%c0, %c0) %c0 on %x[%c0] length 1
  return
}

// -----

array.program input <> output <> {
  // expected-error @below {{it lies in an array.script}}
  array.give results
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  array.script (%c0, %c0) {
    // expected-error @below {{the core program has no kernel 'nonesuch'}}
    %0 = array.kernel "nonesuch"(%c0)
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  array.script (%c0, %c0) {
    // expected-error @below {{copy takes 3 operands, not 1}}
    %0 = array.kernel "copy"(%c0)
  }
}
