// How long a core takes over a kernel, from the operations that the kernel's source executes.
#pragma once

#include "npu_kernels/core_program.h"
#include "runtime/sim/tile_state.h"

#include <unordered_map>

namespace npuvae::sim {

struct KernelCost {
  double cycles = 0;
  /// 8x8x8 products of the matrix unit.
  int64_t products = 0;
};

/// Runs each distinct call on a core of its own, counts what it does, and remembers the cost.
class KernelCycles {
public:
  /// The matrix kernel is never faster than this many TFLOP/s over the whole array.
  explicit KernelCycles(double matrixTeraflops);

  const KernelCost &of(const core::Step &call);

private:
  struct SameCall {
    size_t operator()(const core::Step &call) const;
    bool operator()(const core::Step &a, const core::Step &b) const;
  };

  KernelCost measure(const core::Step &call);

  double cyclesPerProduct_;
  TileState spareCore_;
  std::unordered_map<core::Step, KernelCost, SameCall, SameCall> known_;
};

} // namespace npuvae::sim
