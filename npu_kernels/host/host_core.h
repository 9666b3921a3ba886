#pragma once

#include "device/core_abi.h"
#include "npu_kernels/host/work.h"
#include "ops/bfp16.h"

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace npuvae::core {

/// The state of one core that the kernels can reach, and the checks that the hardware omits.
/// Whatever would read garbage or corrupt memory there throws an Error here.
class HostCore {
public:
  /// `memory` is aligned to 64 bytes. Both spans outlive this.
  HostCore(std::span<std::byte> memory, std::span<int> locks) : memory_(memory), locks_(locks) {}

  /// Makes a core the one that this thread's kernels run on.
  class Scope {
  public:
    explicit Scope(HostCore &core) : outer_(std::exchange(current_, &core)) {}
    ~Scope() { current_ = outer_; }
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;

  private:
    HostCore *outer_;
  };

  static HostCore &current() { return *current_; }

  std::byte *pointerTo(int32_t address) const {
    if (static_cast<uint32_t>(address) > memory_.size())
      refuseAccess(address, 0, 1);
    return memory_.data() + address;
  }

  int64_t addressOf(const void *pointer) const {
    return static_cast<const std::byte *>(pointer) - memory_.data();
  }

  std::byte *checkedAccess(int64_t address, int64_t bytes, int64_t alignment) const {
    if (address < firstAddress || address + bytes > std::ssize(memory_) || address % alignment != 0)
      refuseAccess(address, bytes, alignment);
    return memory_.data() + address;
  }

  bool acquire(int lock, int value);
  void release(int lock, int value);

  /// The lock of the last acquire that failed.
  int awaitedLock() const { return awaitedLock_; }

  Rounding rounding = Rounding::Floor;
  /// What has been done outside loops, or else in the innermost one.
  Work work;
  /// If set, each loop is added as it ends.
  std::vector<Loop> *loops = nullptr;
  /// Below lie the stack and static data. The host keeps those elsewhere, but for a Frame.
  int32_t firstAddress = kScriptAddress;

private:
  [[noreturn]] void refuseAccess(int64_t address, int64_t bytes, int64_t alignment) const;

  static inline thread_local HostCore *current_ = nullptr;

  std::span<std::byte> memory_;
  std::span<int> locks_;
  int awaitedLock_ = 0;
};

} // namespace npuvae::core
