// What reading and writing the array's registers does.
#pragma once

#include "device/register_map.h"
#include "runtime/sim/array_state.h"

namespace npuvae::sim {

using device::Register;

uint32_t readRegister(ArrayState &array, const Register &target);

/// Throws if the write would corrupt something that is running.
void writeRegister(ArrayState &array, const Register &target, uint32_t value);

} // namespace npuvae::sim
