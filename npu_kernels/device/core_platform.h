// What the core program needs of a real core, besides the AIE API. host/ has the simulator's.
#pragma once

#include "device/core_abi.h"
#include "npu_kernels/loop_pointers.h"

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
[[gnu::always_inline]] inline void repeatCompactly(int32_t count, const Body &body) {
  do {
    count -= opaqueOne;
    body();
  } while (count != 0);
}

#ifdef NPUVAE_CAREFUL_BUILD
constexpr bool kPipelines = false;
#else
constexpr bool kPipelines = true;
#endif

/// The matrix loop. Peano pipelines a loop only if it knows a least count, into at most so many
/// stages, and a smaller count then gives wrong results.
template <int Least, typename Body>
void repeatProducts(int32_t count, const Body &body) {
  if constexpr (kPipelines) {
#pragma clang loop min_iteration_count(Least)
    do
      body();
    while (--count != 0);
  } else {
    repeatCompactly(count, body);
  }
}

/// Peano overlaps a loop's rounds only if its pointers are `__restrict` parameters of their own.
template <int Rounds, typename Body, typename... Held>
[[gnu::always_inline]] inline void pipeline(char *__restrict to, char *__restrict from,
                                            char *__restrict other, char *__restrict constants,
                                            Held &...held) {
  LoopPointers at{to, from, other, constants};
  // A step of zero that the compiler cannot see keeps it from moving the constants' loads out.
  const int32_t stay = opaqueOne - 1;
  const auto round = [&] {
    Body()(at, held...);
    at.constants += stay;
  };
  if constexpr (kPipelines)
    for (int count = 0; count < Rounds; ++count)
      round();
  else
    repeatCompactly(Rounds, round);
}

/// Calls body(pointers, held...) in the form of loop that Peano is reported to pipeline. The body
/// captures nothing, so `held` is all that stays in registers.
template <int Rounds, typename Body, typename... Held>
[[gnu::always_inline]] inline void repeatPipelined(const LoopPointers &at, Body, Held &...held) {
  pipeline<Rounds, Body>(at.to, at.from, at.other, at.constants, held...);
}

/// Room for a T on the stack.
template <typename T>
class Frame {
public:
  char *pointer() { return bytes_; }

private:
  alignas(kBufferAlignment) char bytes_[sizeof(T)];
};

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
