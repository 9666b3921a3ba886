// What the core program needs of a simulated core, besides the AIE API. device/ has the real one's.
#pragma once

#include "npu_kernels/host/host_core.h"
#include "ops/error.h"

namespace npuvae::core::platform {

template <typename T>
T *pointerTo(int32_t address) {
  return reinterpret_cast<T *>(HostCore::current().pointerTo(address));
}

template <typename T>
T &scalarAt(int32_t address) {
  return *reinterpret_cast<T *>(HostCore::current().checkedAccess(address, sizeof(T), 4));
}

inline bool acquire(int lock, int value) {
  return HostCore::current().acquire(lock, value);
}

inline void release(int lock, int value) {
  HostCore::current().release(lock, value);
}

inline void require(bool condition, const char *otherwise) {
  if (!condition)
    throw Error("{}", otherwise);
}

} // namespace npuvae::core::platform
