// The array's address space, as the instruction stream sees it.
#pragma once

#include "runtime/sim/array_state.h"

namespace npuvae::sim {

/// What an address names.
struct Register {
  enum class Kind : uint8_t { Memory, Descriptor, Lock, Control, Queue, Status };

  Kind kind;
  device::Tile tile;
  /// The byte offset, the descriptor, the lock, or the index among ArrayState::channels().
  int index;
  /// Of a descriptor.
  int word = 0;

  /// Throws for an address that the simulator does not implement, such as a route's.
  static Register at(uint32_t address);
};

uint32_t readRegister(ArrayState &array, const Register &target);

/// Throws if the write would corrupt something that is running.
void writeRegister(ArrayState &array, const Register &target, uint32_t value);

} // namespace npuvae::sim
