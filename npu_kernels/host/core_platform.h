// What the core program needs of a simulated core, besides the AIE API. device/ has the real one's.
#pragma once

#include "npu_kernels/host/host_core.h"
#include "support/error.h"

namespace npuvae::core::platform {

/// One program serves every set here, and the simulator refuses what a run's set lacks.
constexpr KernelSets kLinkedSets = kInEverySet;

template <typename T>
T *pointerTo(int32_t address) {
  return reinterpret_cast<T *>(HostCore::current().pointerTo(address));
}

template <typename T>
T &objectAt(int32_t address) {
  return *reinterpret_cast<T *>(HostCore::current().checkedAccess(address, sizeof(T), alignof(T)));
}

inline void require(bool condition, const char *otherwise) {
  if (!condition)
    throw Error("{}", otherwise);
}

template <int Least, typename Body>
void repeatPipelined(int32_t count, const Body &body) {
  require(count >= Least, "a pipelined loop has too few rounds");
  for (int32_t round = 0; round < count; ++round)
    body();
}

template <typename Body>
void repeatCompactly(int32_t count, const Body &body) {
  require(count > 0, "a kernel's count must be positive");
  Work &work = HostCore::current().work;
  const Work before = work;
  for (int32_t round = 0; round < count; ++round)
    body();
  work.unpipelined = {before.unpipelined.rounds + count,
                      before.unpipelined.moves + work.moves - before.moves,
                      before.unpipelined.instructions + work.instructions - before.instructions};
  work.jumps += count;
}

inline bool acquire(int lock, int value) {
  return HostCore::current().acquire(lock, value);
}

inline void release(int lock, int value) {
  HostCore::current().release(lock, value);
}

} // namespace npuvae::core::platform
