// What reading and writing the array's registers does.
#pragma once

#include "device/register_map.h"
#include "runtime/sim/array_state.h"

namespace npuvae::sim {

using device::Register;

/// Throws if nothing has set it.
uint32_t readRegister(ArrayState &array, const Register &target);

/// These throw if the write would corrupt something that is running.
void writeRegister(ArrayState &array, const Register &target, uint32_t value);
void writeBits(ArrayState &array, const Register &target, uint32_t value, uint32_t mask);
void writeBlock(ArrayState &array, uint32_t address, std::span<const uint32_t> words);

} // namespace npuvae::sim
