// A script must fit the room that a core has for it. The long one here is a short one, repeated.
// RUN: npuvae-opt %s --array-verify-limits -o %t
// RUN: awk '{ for (i = 0; i < (/^ *array.give/ ? 1000 : 1); ++i) print }' %s \
// RUN:   | not npuvae-opt --array-verify-limits 2>&1 | FileCheck %s

// CHECK: error: 'array.script' op takes {{[0-9]+}} bytes, but a core has room for {{[0-9]+}}
array.program input <> output <> {
  %c2 = arith.constant 2 : index
  array.job cycles 1 {
    array.script (%c2, %c2) {
      array.give results
    }
  }
}
