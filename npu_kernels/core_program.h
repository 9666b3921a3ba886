#pragma once

#include "device/core_abi.h"

namespace npuvae::core {

constexpr bool isKernel(Opcode opcode) {
  return opcode > Opcode::Remainder;
}

/// The result of a division, or of a kernel.
int32_t compute(const Step &step);

/// The one program of every core: it waits for a script, runs it, and waits for the next.
class CoreProgram {
public:
  /// Executes one step. On the device a lock blocks. On the host a lock that is not ready makes
  /// this return false with nothing changed, so that a simulator needs no stack per core.
  bool step() { return runsScript() ? execute() : startScript(); }

  /// The same for the device, in less code.
  [[noreturn, gnu::flatten]] void runForever();

  // The next step, and a way past a kernel, for the cycle model.
  const Step &peek() const;
  void skip() { next_ += peek().header.bytes; }

  bool runsScript() const { return next_ != kNoScript; }

private:
  static constexpr int32_t kNoScript = 0;

  bool startScript();
  bool execute();
  bool take(Fifo fifo, int32_t &address);

  int32_t next_ = kNoScript;
  // Written before it is read. To clear it here would link memset.
  int32_t nextSlots_[kFifos];
};

} // namespace npuvae::core
