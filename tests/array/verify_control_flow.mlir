// RUN: npuvae-opt %s --array-verify-limits --split-input-file --verify-diagnostics -o %t
// The arithmetic, loops and branches that a program or a script may not have.

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  // expected-error @below {{cannot be part of a program}}
  %0 = arith.maxsi %c0, %c1 : index
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  // expected-error @below {{divides a negative number, or by zero}}
  %0 = arith.divui %c1, %c0 : index
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %0 = arith.subi %c0, %c1 : index
  // expected-error @below {{divides a negative number, or by zero}}
  %1 = arith.remui %0, %c1 : index
}

// -----

array.program input <> output <> {
  // expected-error @below {{must be an integer}}
  %0 = arith.constant 0.5 : f32
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  // expected-error @below {{must count upward and carry no values}}
  %0 = scf.for %i = %c0 to %c1 step %c1 iter_args(%sum = %c0) -> index {
    scf.yield %sum : index
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %0 = arith.cmpi slt, %c0, %c1 : index
  // expected-error @below {{must have no else region}}
  scf.if %0 {
  } else {
  }
}

// -----

array.program input <> output <> {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  array.job cycles 1 {
    array.script (%c2, %c2) {
      // expected-error @below {{cannot run in a script}}
      array.set_lock (%c2, %c2) 0 = 0
    }
  }
}

// -----

array.program input <> output <> {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  array.job cycles 1 {
    array.script (%c2, %c2) {
      // expected-error @below {{must count from 0 to a constant in a script, and carry no values}}
      scf.for %i = %c1 to %c2 step %c1 {
      }
    }
  }
}
