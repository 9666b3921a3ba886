// RUN: npuvae-opt %s --array-verify-limits --split-input-file --verify-diagnostics -o %t
// A tile is (column, row): row 0 is the shim, 1 the memtile, and 2 to 5 are cores. Where a limit is
// a number, the op before the refused one lies just inside it.

// Waiting for a task, or resetting its channel, frees its place in the queue.
array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  %c24 = arith.constant 24 : index
  %x = array.buffer scratch bytes 64 at 0
  array.job cycles 1 {
    array.descriptor (%c0, %c0) %c0 on %x[%c0] length 16
    scf.for %i = %c0 to %c9 step %c1 {
      array.push (%c0, %c0) mm2s 0 descriptor %c0 runs 256 {token}
      array.await (%c0, %c0) mm2s 0
    }
    array.descriptor (%c0, %c1) %c24 next %c24 address 131072 length 1
    array.push (%c0, %c1) s2mm 5 descriptor %c24 runs 1
    array.reset (%c0, %c1) s2mm 5
  }
}

// -----

// Loops are walked to their last turn.
array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %c9 = arith.constant 9 : index
  array.job cycles 1 {
    scf.for %column = %c0 to %c9 step %c1 {
      // expected-error @below {{the array has no tile (8,5)}}
      array.set_lock (%column, %c5) 0 = 0
    }
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c6 = arith.constant 6 : index
  array.job cycles 1 {
    // expected-error @below {{the array has no tile (0,6)}}
    array.set_lock (%c0, %c6) 0 = 0
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  // expected-error @below {{must lie in an array.job}}
  array.set_lock (%c0, %c0) 0 = 0
}

// -----

// Memory sizes.
array.program input <> output <> {
  // expected-error @below {{has no offset}}
  %0 = array.buffer input bytes 64
}

// -----

array.program input <> output <> {
  %0 = array.buffer weights bytes 64 at 4294967232
  // expected-error @below {{ends at byte 4294967297, but may have 4 GiB}}
  %1 = array.buffer weights bytes 65 at 4294967232
}

// -----

array.program input <> output <> {
  %0 = array.buffer scratch bytes 137438953472 at 0
  // expected-error @below {{ends at byte 137438953473, but may have 128 GiB}}
  %1 = array.buffer scratch bytes 137438953472 at 1
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  array.job cycles 1 {
    array.descriptor (%c0, %c2) %c0 address 16380 length 4
    // expected-error @below {{covers bytes 65520 to 65540, but core (0,2) has 65536}}
    array.descriptor (%c0, %c2) %c0 address 16380 length 5
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  array.job cycles 1 {
    array.descriptor (%c0, %c1) %c0 address 262140 length 4
    // expected-error @below {{covers bytes 524272 to 524292, but memtile (0,1) has 524288}}
    array.descriptor (%c0, %c1) %c0 address 262140 length 5
  }
}

// -----

// A memtile's own memory starts at word 131072; its neighbour's lies below.
array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  array.job cycles 1 {
    // expected-error @below {{covers bytes -4 to 0, but memtile (0,1) has 524288}}
    array.descriptor (%c0, %c1) %c0 address 131071 length 1
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %x = array.buffer scratch bytes 64 at 0
  array.job cycles 1 {
    array.descriptor (%c0, %c0) %c0 on %x[%c0] length 2 dimensions [<step = 15>]
    // expected-error @below {{covers bytes 0 to 68, but its buffer has 64}}
    array.descriptor (%c0, %c0) %c0 on %x[%c0] length 2 dimensions [<step = 16>]
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %x = array.buffer scratch bytes 64 at 0
  array.job cycles 1 {
    array.descriptor (%c0, %c0) %c0 on %x[%c0] length 4 iteration <wrap = 4, step = 4>
    // expected-error @below {{covers bytes 0 to 80, but its buffer has 64}}
    array.descriptor (%c0, %c0) %c0 on %x[%c0] length 4 iteration <wrap = 5, step = 4>
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %x = array.buffer scratch bytes 64 at 0
  array.job cycles 1 {
    // expected-error @below {{starts at byte 2, inside a word}}
    array.descriptor (%c0, %c0) %c0 on %x[%c2] length 1
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  array.job cycles 1 {
    // expected-error @below {{a shim's descriptor lies on a buffer, and no other does}}
    array.descriptor (%c0, %c0) %c0 length 1
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  array.job cycles 1 {
    array.script (%c0, %c2) activations <address = 57344, slotBytes = 4096, slots = 2> {
      array.give results
    }
    // expected-error @below {{has a ring at bytes 57344 to 69632}}
    array.script (%c0, %c2) activations <address = 57344, slotBytes = 4096, slots = 3> {
      array.give results
    }
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  array.job cycles 1 {
    // expected-error @below {{has a ring at bytes 1024 to 5120}}
    array.script (%c0, %c2) activations <address = 1024, slotBytes = 4096, slots = 1> {
      array.give results
    }
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  array.job cycles 1 {
    // expected-error @below {{memtile (0,1) runs no script}}
    array.script (%c0, %c1) {
      array.give results
    }
  }
}

// -----

// Field widths.
array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  array.job cycles 1 {
    array.descriptor (%c0, %c2) %c0 length 16383
    // expected-error @below {{length is 16384, but a core descriptor holds 0 to 16383}}
    array.descriptor (%c0, %c2) %c0 length 16384
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  array.job cycles 1 {
    // expected-error @below {{moves nothing}}
    array.descriptor (%c0, %c2) %c0 length 0
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  array.job cycles 1 {
    array.descriptor (%c0, %c2) %c0 length 1 dimensions [<wrap = 255, step = 1>, <step = 1>]
    // expected-error @below {{wrap 0 is 256, but a core descriptor holds 0 to 255}}
    array.descriptor (%c0, %c2) %c0 length 1 dimensions [<wrap = 256, step = 1>, <step = 1>]
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  array.job cycles 1 {
    array.descriptor (%c0, %c1) %c0 address 131072 length 1 dimensions [<step = 131072>]
    // expected-error @below {{step 0 is 131073, but a memtile descriptor holds 1 to 131072}}
    array.descriptor (%c0, %c1) %c0 address 131072 length 1 dimensions [<step = 131073>]
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %x = array.buffer scratch bytes 64 at 0
  array.job cycles 1 {
    array.descriptor (%c0, %c0) %c0 on %x[%c0] length 1 dimensions [<step = 1048576>]
    // expected-error @below {{step 0 is 0, but a shim descriptor holds 1 to 1048576}}
    array.descriptor (%c0, %c0) %c0 on %x[%c0] length 1 dimensions [<step = 0>]
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  array.job cycles 1 {
    array.descriptor (%c0, %c1) %c0 address 131072 length 1 iteration <wrap = 64, step = 1>
    // expected-error @below {{iteration count is 65, but a memtile descriptor holds 1 to 64}}
    array.descriptor (%c0, %c1) %c0 address 131072 length 1 iteration <wrap = 65, step = 1>
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  array.job cycles 1 {
    array.descriptor (%c0, %c2) %c0 length 1 acquire <lock = 0, value = -64>
    // expected-error @below {{acquire value is -65, but a core descriptor holds -64 to 63}}
    array.descriptor (%c0, %c2) %c0 length 1 acquire <lock = 0, value = -65>
  }
}

// -----

// Only a memtile has a fourth dimension.
array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %x = array.buffer scratch bytes 64 at 0
  array.job cycles 1 {
    // expected-error @below {{wrap 2 is 2, but a shim descriptor holds 0 to 0}}
    array.descriptor (%c0, %c0) %c0 on %x[%c0]
        length 1 dimensions [<wrap = 2, step = 1>, <wrap = 2, step = 1>, <wrap = 2, step = 1>, <step = 1>]
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  array.job cycles 1 {
    // expected-error @below {{a task runs 1 to 256 times, not 257}}
    array.push (%c0, %c0) mm2s 0 descriptor %c0 runs 257
  }
}

// -----

// Descriptor, lock and channel counts.
array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c15 = arith.constant 15 : index
  %c16 = arith.constant 16 : index
  array.job cycles 1 {
    array.descriptor (%c0, %c2) %c15 length 1
    // expected-error @below {{core (0,2) has 16 descriptors, so none is number 16}}
    array.descriptor (%c0, %c2) %c16 length 1
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c47 = arith.constant 47 : index
  %c48 = arith.constant 48 : index
  array.job cycles 1 {
    array.descriptor (%c0, %c1) %c47 address 131072 length 1
    // expected-error @below {{memtile (0,1) has 48 descriptors, so none is number 48}}
    array.descriptor (%c0, %c1) %c48 address 131072 length 1
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c23 = arith.constant 23 : index
  %c24 = arith.constant 24 : index
  array.job cycles 1 {
    array.descriptor (%c0, %c1) %c23 next %c24 address 131072 length 1
    array.descriptor (%c0, %c1) %c24 address 131072 length 1
    // expected-error @below {{memtile (0,1) S2MM 2 cannot use descriptor 24}}
    array.push (%c0, %c1) s2mm 2 descriptor %c23 runs 1
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  array.job cycles 1 {
    array.set_lock (%c0, %c1) 63 = 0
    array.set_lock (%c0, %c2) 15 = 0
    // expected-error @below {{core (0,2) has 16 locks, so none is number 16}}
    array.await_lock (%c0, %c2) 16 = 0
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  array.job cycles 1 {
    array.set_lock (%c0, %c2) 0 = 63
    // expected-error @below {{a lock counts to 63, not 64}}
    array.set_lock (%c0, %c2) 0 = 64
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  array.job cycles 1 {
    array.descriptor (%c0, %c1) %c0 address 131072 length 1 release <lock = 127, value = 1>
    // expected-error @below {{uses lock 128, but those of memtile (0,1) are 64 to 127}}
    array.descriptor (%c0, %c1) %c0 address 131072 length 1 release <lock = 128, value = 1>
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  array.job cycles 1 {
    array.reset (%c0, %c2) mm2s 1
    // expected-error @below {{core (0,2) has 2 channels each way, so none is number 2}}
    array.reset (%c0, %c2) mm2s 2
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  array.job cycles 1 {
    array.reset (%c0, %c1) s2mm 5
    // expected-error @below {{memtile (0,1) has 6 channels each way, so none is number 6}}
    array.reset (%c0, %c1) s2mm 6
  }
}

// -----

// Queues and tasks.
array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %x = array.buffer scratch bytes 64 at 0
  array.job cycles 1 {
    array.descriptor (%c0, %c0) %c0 on %x[%c0] length 1
    scf.for %i = %c0 to %c4 step %c1 {
      array.push (%c0, %c0) mm2s 0 descriptor %c0 runs 1 {token}
    }
    // expected-error @below {{shim (0,0) MM2S 0 may already hold 4 tasks, which fills its queue}}
    array.push (%c0, %c0) mm2s 0 descriptor %c0 runs 1 {token}
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %x = array.buffer scratch bytes 64 at 0
  array.job cycles 1 {
    array.descriptor (%c0, %c0) %c0 on %x[%c0] length 1
    array.push (%c0, %c0) mm2s 0 descriptor %c0 runs 1 {token}
    // expected-error @below {{rewrites descriptor 0 while shim (0,0) MM2S 0 may have a task on it}}
    array.descriptor (%c0, %c0) %c0 on %x[%c0] length 1
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %x = array.buffer scratch bytes 64 at 0
  array.job cycles 1 {
    array.descriptor (%c0, %c0) %c0 on %x[%c0] length 1
  }
  array.job cycles 1 {
    // expected-error @below {{runs descriptor 0, which this job has not written}}
    array.push (%c0, %c0) mm2s 0 descriptor %c0 runs 1
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %x = array.buffer scratch bytes 64 at 0
  array.job cycles 1 {
    array.descriptor (%c0, %c0) %c0 on %x[%c0] length 1
    array.push (%c0, %c0) mm2s 0 descriptor %c0 runs 1
    // expected-error @below {{no task of shim (0,0) MM2S 0 will issue a token}}
    array.await (%c0, %c0) mm2s 0
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %x = array.buffer scratch bytes 64 at 0
  // expected-error @below {{ends while shim (0,0) MM2S 0 may still have a task}}
  array.job cycles 1 {
    array.descriptor (%c0, %c0) %c0 on %x[%c0] length 1
    array.push (%c0, %c0) mm2s 0 descriptor %c0 runs 1 {token}
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  array.job cycles 1 {
    // expected-error @below {{only a shim's tokens reach the firmware}}
    array.push (%c0, %c2) mm2s 0 descriptor %c0 runs 1 {token}
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  array.job cycles 1 {
    // expected-error @below {{a shim's channels have no reset}}
    array.reset (%c0, %c0) mm2s 0
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %x = array.buffer scratch bytes 64 at 0
  array.job cycles 1 {
    // expected-error @below {{iterates, which nobody has reported from a core}}
    array.descriptor (%c0, %c2) %c0 next %c0 length 1 iteration <wrap = 2, step = 1>
  }
}

// -----

// Set-up may come early, so it must start nothing.
array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %x = array.buffer scratch bytes 64 at 0
  array.job cycles 1 {
    array.set_up {
      array.set_lock (%c0, %c2) 5 = 2
      // expected-error @below {{starts or awaits something, so it cannot lie in an array.set_up}}
      array.set_lock (%c0, %c2) 6 = 2
    }
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %x = array.buffer scratch bytes 64 at 0
  array.job cycles 1 {
    array.set_up {
      // expected-error @below {{starts or awaits something}}
      array.descriptor (%c0, %c0) %c0 on %x[%c0] length 1
    }
  }
}

// -----

array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %x = array.buffer scratch bytes 64 at 0
  array.job cycles 1 {
    array.set_up {
      array.descriptor (%c0, %c2) %c0 next %c0 length 1
      array.push (%c0, %c2) s2mm 0 descriptor %c0 runs 1
      array.descriptor (%c0, %c2) %c2 length 1
      // expected-error @below {{starts a task that ends, so it cannot lie in an array.set_up}}
      array.push (%c0, %c2) mm2s 0 descriptor %c2 runs 1
    }
  }
}

// -----

// A column's last store shows that a task which sent it has ended, unless that task loops.
array.program input <> output <> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %x = array.buffer scratch bytes 64 at 0
  array.job cycles 1 {
    array.descriptor (%c0, %c2) %c0 length 1
    array.push (%c0, %c2) mm2s 0 descriptor %c0 runs 1
    array.descriptor (%c0, %c0) %c0 on %x[%c0] length 1
    array.push (%c0, %c0) s2mm 0 descriptor %c0 runs 1 {token}
    array.await (%c0, %c0) s2mm 0
  }
  // expected-error @below {{ends while core (0,2) MM2S 0 may still have a task}}
  array.job cycles 1 {
    array.descriptor (%c0, %c2) %c0 next %c0 length 1
    array.push (%c0, %c2) mm2s 0 descriptor %c0 runs 1
    array.descriptor (%c0, %c0) %c0 on %x[%c0] length 1
    array.push (%c0, %c0) s2mm 0 descriptor %c0 runs 1 {token}
    array.await (%c0, %c0) s2mm 0
  }
}
