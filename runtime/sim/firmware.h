#pragma once

#include "device/transaction.h"
#include "runtime/sim/array_state.h"

namespace npuvae::sim {

/// Executes an instruction stream in order, as the NPU's controller does.
class Firmware {
public:
  Firmware(std::span<const std::byte> stream, ArrayState &array);

  bool finished() const { return !pending_; }
  /// The pending instruction starts here. At the end, it is the stream's size.
  int64_t byteOffset() const { return offset_; }
  /// Needs an unfinished stream.
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): value() throws
  const device::Instruction &pending() const { return pending_.value(); }

  /// Executes the pending instruction, unless it waits for something that has not happened.
  bool step();

private:
  void fetch();

  device::TransactionReader reader_;
  ArrayState &array_;
  std::optional<device::Instruction> pending_;
  int64_t offset_ = 0;
};

/// The first of the awaited channels that has no token, or null.
DmaChannel *findMissingToken(ArrayState &array, const device::AwaitToken &wait);

} // namespace npuvae::sim
