#pragma once

#include "device/core_abi.h"

#include <array>
#include <cstdint>

namespace npuvae::core {

/// What the kernels have asked of a core, counted by the stand-in for the cycle model.
struct Work {
  // In 512-bit registers. A move is whatever shuffles, widens, compares or selects lanes.
  std::array<int32_t, kBanks> loads{};
  std::array<int32_t, kBanks> stores{};
  int64_t moves = 0;
  int64_t narrowings = 0;
  int64_t broadcasts = 0;
  /// Element-wise BF16 products and fp32 sums, in 32 lanes.
  int64_t arithmetic = 0;
  /// How often the result of the last such operation was wanted outside the accumulators.
  int64_t resultsAwaited = 0;
  bool resultIsPending = false;
  /// 8x8x8 products of the matrix unit, and the block streams that feed it.
  int64_t products = 0;
  int64_t pops = 0;
  int64_t streamsOpened = 0;
  int64_t seeks = 0;
  // What the core has no instruction for.
  int64_t floatMultiplies = 0;
  int64_t reductions = 0;
  int64_t scalarFloats = 0;
};

/// One run of a loop. Its work leaves out that of the loops inside it.
struct Loop {
  enum Form : uint8_t { Compact, Pipelined };

  Form form;
  int32_t rounds;
  /// The vectors and accumulators that stay in registers from round to round.
  int heldVectors = 0;
  Work work;
};

} // namespace npuvae::core
