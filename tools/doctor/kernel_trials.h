// For each kernel, data and calls that show what it computes.
#pragma once

#include "device/core_abi.h"
#include "tools/doctor/ladder.h"

namespace npuvae::tool {

constexpr int32_t kPieceValues = core::kPiecePixels * core::kPlaneChannels;

/// A step of a script. SkipUnlessBelow(value, limit) guards the next one, and Repeat(count) runs
/// the one before that many times.
struct Call {
  core::Opcode opcode;
  std::vector<int32_t> operands;
  /// If this is not negative, the call's result becomes that operand of the next call.
  int feeds = -1;
};

/// What a core does in a rung that is written by hand.
struct CoreWork {
  /// Its memory from core::kFirstBufferAddress on, when the calls start.
  std::vector<std::byte> memory;
  std::vector<Call> calls;
  int32_t resultAddress;
  int32_t resultBytes;
  Values values = Values::Bytes;
};

/// Where the kernel's arithmetic allows it, the data are such that every sum is exact, and so the
/// same on any adder. The seed changes nothing but the data. A kernel whose operands or results are
/// private to its family is called with those others that make and show them. The kernel's last
/// call is the usual kind, and the one that is timed.
CoreWork makeKernelTrial(core::Opcode kernel, uint32_t seed);

/// The interpreter's own steps: arithmetic, skips and loops.
CoreWork makeScriptTrial(uint32_t seed);

} // namespace npuvae::tool
