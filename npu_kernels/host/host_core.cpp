#include "npu_kernels/host/host_core.h"

#include "device/xdna2.h"
#include "support/error.h"

namespace npuvae::core {

bool HostCore::acquire(int lock, int value) {
  if (locks_[lock] < value) {
    awaitedLock_ = lock;
    return false;
  }
  locks_[lock] -= value;
  return true;
}

void HostCore::release(int lock, int value) {
  locks_[lock] += value;
  if (locks_[lock] > device::kMaxLockValue)
    throw Error("lock overflow: lock {} is raised to {}", lock, locks_[lock]);
}

void HostCore::refuseAccess(int64_t address, int64_t bytes, int64_t alignment) const {
  if (address % alignment != 0)
    throw Error("misaligned access: {} bytes at {:#x} need an alignment of {}", bytes, address,
                alignment);
  throw Error("out of bounds: a kernel accesses {} bytes at {:#x}, but its data lies from {:#x} to "
              "{:#x}",
              bytes, address, kScriptAddress, memory_.size());
}

} // namespace npuvae::core
