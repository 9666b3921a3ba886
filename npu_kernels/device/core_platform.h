// What the core program needs of a real core, besides the AIE API. host/ has the simulator's.
#pragma once

#include "device/core_abi.h"

#include <aie_api/aie.hpp>

namespace npuvae::core::platform {

/// The overlay's build gives the set's number.
constexpr KernelSets kLinkedSets = only(KernelSet{NPUVAE_KERNEL_SET});

// A core sees its three neighbours' memories and locks first, then its own.
constexpr uintptr_t kOwnMemory = 0x70000;
constexpr unsigned kOwnLocks = 48;

template <typename T>
T *pointerTo(int32_t address) {
  return reinterpret_cast<T *>(reinterpret_cast<char *>(kOwnMemory) + address);
}

template <typename T>
T &objectAt(int32_t address) {
  return *pointerTo<T>(address);
}

inline volatile int32_t opaqueOne = 1;

/// Calls body() `count` times, at least once, in a loop that is slow but small. Peano cannot count
/// its rounds, so it makes no hardware loop, which it would pad to 112 bytes and pipeline.
template <typename Body>
void repeatCompactly(int32_t count, const Body &body) {
  do {
    count -= opaqueOne;
    body();
  } while (count != 0);
}

/// The same in a hardware loop. Peano pipelines one only if it knows a least count, into at most so
/// many stages, and a smaller count then gives wrong results.
template <int Least, typename Body>
void repeatPipelined(int32_t count, const Body &body) {
#pragma clang loop min_iteration_count(Least)
  do
    body();
  while (--count != 0);
}

inline bool acquire(int lock, int value) {
  ::acquire_greater_equal(kOwnLocks + lock, value);
  return true;
}

inline void release(int lock, int value) {
  ::release(kOwnLocks + lock, value);
}

/// A core has nobody to report to; the simulator checks these.
inline void require(bool, const char *) {}

} // namespace npuvae::core::platform
