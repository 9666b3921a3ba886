#pragma once

#include "npu_kernels/core_abi.h"

namespace npuvae::core {

/// The one program of every core: it waits for a script, runs it, and waits for the next.
class CoreProgram {
public:
  /// Executes one step. On the device a lock blocks. On the host a lock that is not ready makes
  /// this return false with nothing changed, so that a simulator needs no stack per core.
  bool step();

  bool runsScript() const { return next_ != kNoScript; }

private:
  static constexpr int32_t kNoScript = -1;

  bool startScript();
  int32_t takeSlot(Fifo fifo);

  /// In words from the first step.
  int32_t next_ = kNoScript;
  int32_t nextSlots_[kFifos] = {};
  int32_t registers_[kRegisters] = {};
};

} // namespace npuvae::core
